title: "Table 3: rotation as an auxiliary loss and as pretraining (DomainNet, ResNet-34, 3 labels a class)"
settings:
  preset: paper
  model.backbone: resnet34
  method: s+t
  data.dataset: domainnet
grid:
  rotation:
    auxiliary: {auxiliary: rotation}
    pretraining: {pretext: rotation}
  scenario:
    C to S: {data.source_domain: clipart, data.target_domain: sketch}
    P to C: {data.source_domain: painting, data.target_domain: clipart}
    P to R: {data.source_domain: painting, data.target_domain: real}
    R to C: {data.source_domain: real, data.target_domain: clipart}
    R to P: {data.source_domain: real, data.target_domain: painting}
    R to S: {data.source_domain: real, data.target_domain: sketch}
    S to P: {data.source_domain: sketch, data.target_domain: painting}
columns: [scenario]
metrics: [unlabeled/adapted_accuracy]
paper:
  auxiliary: [54.7, 59.5, 74.1, 60.4, 62.3, 51.8, 59.2]
  pretraining: [59.1, 65.3, 74.0, 64.1, 63.9, 56.1, 61.7]
