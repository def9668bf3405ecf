title: "How far pretraining moves the target's classes apart (Office-Home, Real to Clipart, AlexNet)"
settings:
  preset: paper
  model.backbone: alexnet
  data: {dataset: office-home, source_domain: Real, target_domain: Clipart}
grid:
  pretext: [rotation, moco, simsiam]
metrics: [bhattacharyya/start, bhattacharyya/pretrained, bhattacharyya/adapted]
