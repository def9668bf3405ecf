title: "Figure 1: accuracy by labels a class (Office-Home, Real to Clipart, AlexNet)"
settings:
  preset: paper
  model.backbone: alexnet
  data: {dataset: office-home, source_domain: Real, target_domain: Clipart}
grid:
  method: [s+t, mme, cr, pac]
  data.shots: [0, 1, 3, 5, 10, 20]
columns: [data.shots]
metrics: [unlabeled/adapted_accuracy]
paper:  # the points that Tables 4 and 6 print
  s+t: [~, 37.5, 44.6, ~, ~, ~]
  mme: [~, 42.0, 51.2, ~, ~, ~]
  cr: [~, ~, 56.6, ~, ~, ~]
  pac: [~, 49.6, 58.9, ~, ~, ~]
