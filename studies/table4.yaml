title: "Table 4: with and without source images (Office-Home, Clipart, AlexNet, 3 labels a class)"
settings:
  preset: paper
  model.backbone: alexnet
  data: {dataset: office-home, source_domain: Real, target_domain: Clipart}
grid:
  method: [cr, pac]
  data.source_domain: [Real, none]
columns: [data.source_domain]
metrics: [unlabeled/adapted_accuracy]
paper:
  cr: [56.6, 35.5]
  pac: [58.9, 36.7]
