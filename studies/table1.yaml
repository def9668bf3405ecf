title: "Table 1: from ImageNet and from random weights (Office-Home, Real to Clipart, AlexNet, 3 labels a class)"
settings:
  preset: paper
  model.backbone: alexnet
  data: {dataset: office-home, source_domain: Real, target_domain: Clipart}
grid:
  method: [mme, cr]
  model.weights: [pretrained, random]
columns: [model.weights]
metrics: [unlabeled/adapted_accuracy]
paper:
  mme: [51.2, 26.9]
  cr: [54.1, 40.0]
