title: "Table 2: pretraining and consistency with MME (DomainNet, real to sketch, ResNet-34, 3 labels a class)"
settings:
  preset: paper
  model.backbone: resnet34
  data: {dataset: domainnet, source_domain: real, target_domain: sketch}
  method: mme
grid:
  pretext: [none, rotation]
  auxiliary: [none, consistency]
metrics: [unlabeled/adapted_accuracy]
paper:
  none, none: [61.9]
  rotation, none: [65.8]
  none, consistency: [70.4]
  rotation, consistency: [71.5]
