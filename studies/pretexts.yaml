title: "Rotation, MoCo and SimSiam (Office-Home, Real to Clipart, AlexNet, 3 labels a class)"
settings:
  preset: paper
  model.backbone: alexnet
  data: {dataset: office-home, source_domain: Real, target_domain: Clipart}
grid:
  pretext: [none, rotation, moco, simsiam]
metrics: [unlabeled/adapted_accuracy]
paper:
  none: [56.6]
  rotation: [58.9]
