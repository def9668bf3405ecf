title: "Table 5: Office-31"
settings:
  preset: paper
  data.dataset: office31
grid:
  model.backbone: [alexnet, vgg16]
  method: [s+t, dann, adr, cdan, ent, mme, ape, biat, cdac, pac]
  scenario:
    D to A: {data.source_domain: dslr, data.target_domain: amazon}
    W to A: {data.source_domain: webcam, data.target_domain: amazon}
  data.shots: [1, 3]
columns: [scenario, data.shots]
metrics: [unlabeled/adapted_accuracy]
paper:
  alexnet, s+t: [50.0, 62.4, 50.4, 61.2]
  alexnet, dann: [54.5, 65.2, 57.0, 64.4]
  alexnet, adr: [50.9, 61.4, 50.2, 61.2]
  alexnet, cdan: [48.5, 61.4, 50.2, 60.3]
  alexnet, ent: [50.0, 66.2, 50.7, 64.0]
  alexnet, mme: [55.8, 67.8, 57.2, 67.3]
  alexnet, ape: [~, 69.0, ~, 67.6]
  alexnet, biat: [54.6, 68.5, 57.9, 68.2]
  alexnet, cdac: [63.4, 70.1, 62.8, 70.0]
  alexnet, pac: [54.7, 66.3, 53.6, 65.1]
  vgg16, s+t: [68.2, 73.3, 69.2, 73.2]
  vgg16, dann: [70.4, 74.6, 69.3, 75.4]
  vgg16, adr: [69.2, 74.1, 69.7, 73.3]
  vgg16, cdan: [64.4, 71.4, 65.9, 74.4]
  vgg16, ent: [72.1, 75.1, 69.1, 75.4]
  vgg16, mme: [73.6, 77.6, 73.1, 76.3]
  vgg16, pac: [72.4, 75.6, 70.2, 76.0]
