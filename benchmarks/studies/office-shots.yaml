title: Accuracy by labels a class, from webcam to amazon
settings:
  data: {dataset: office31, source_domain: webcam, target_domain: amazon}
  network: {enabled: false}
grid:
  method: [s+t, mme, pac]
  data.shots: [0, 1, 3, 5, 10]
columns: [data.shots]
metrics: [unlabeled/adapted_accuracy]
seeds: [0, 1, 2]
parallelism: 2
