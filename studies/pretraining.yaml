title: "What rotation pretraining starts from and sees (Office-Home, Real to Clipart, AlexNet, 3 labels a class)"
settings:
  preset: paper
  model.backbone: alexnet
  data: {dataset: office-home, source_domain: Real, target_domain: Clipart}
grid:
  pretraining:
    both domains:
    the target alone: {pretrain.domains: target}
    without ImageNet: {model.weights: random}
metrics: [unlabeled/adapted_accuracy]
paper:
  both domains: [58.9]
  the target alone: [57.5]
  without ImageNet: [43.7]
