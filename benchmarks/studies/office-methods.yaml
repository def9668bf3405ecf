title: The methods that can train on cached features, from webcam to amazon
settings:
  data: {dataset: office31, source_domain: webcam, target_domain: amazon}
  network: {enabled: false}
grid:
  method: [s+t, ent, mme, dann, cdan, adr, cdac, adamatch, sla, pac]
metrics: [unlabeled/adapted_accuracy]
seeds: [0, 1, 2]
parallelism: 2
