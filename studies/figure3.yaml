title: "Figure 3: the confidence threshold (DomainNet, real to sketch, ResNet-34, 3 labels a class)"
settings:
  preset: paper
  model.backbone: resnet34
  data: {dataset: domainnet, source_domain: real, target_domain: sketch}
grid:
  consistency.threshold: [0, 0.5, 0.7, 0.8, 0.9, 0.95]
columns: [consistency.threshold]
metrics: [unlabeled/adapted_accuracy]
