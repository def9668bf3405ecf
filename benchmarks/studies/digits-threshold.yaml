title: CR by its confidence threshold, from printed to handwritten digits
settings:
  preset: paper
  data: {source: ../../pacflow-home/demo/printed, target: ../../pacflow-home/demo/handwritten, test_share: 0}
  model: {backbone: convnet, image_size: 16}
  augment: {flip: false, color: false, cutout: 0.25}
  pretrain: {steps: 200, learning_rate: 0.01}
  train: {steps: 500, batch_size: 24, learning_rate: 0.01, schedule: cosine}
  method: cr
grid:
  consistency.threshold: [0, 0.5, 0.7, 0.9, 0.99]
columns: [consistency.threshold]
seeds: [0, 1, 2]
parallelism: 2
