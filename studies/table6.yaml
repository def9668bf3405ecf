title: "Table 6: Office-Home"
settings:
  preset: paper
  data.dataset: office-home
grid:
  data.shots: [1, 3]
  model.backbone: [alexnet, vgg16]
  method: [s+t, dann, adr, cdan, ent, mme, ape, biat, cdac, pac]
  scenario:
    R to C: {data.source_domain: Real, data.target_domain: Clipart}
    R to P: {data.source_domain: Real, data.target_domain: Product}
    R to A: {data.source_domain: Real, data.target_domain: Art}
    P to R: {data.source_domain: Product, data.target_domain: Real}
    P to C: {data.source_domain: Product, data.target_domain: Clipart}
    P to A: {data.source_domain: Product, data.target_domain: Art}
    A to P: {data.source_domain: Art, data.target_domain: Product}
    A to C: {data.source_domain: Art, data.target_domain: Clipart}
    A to R: {data.source_domain: Art, data.target_domain: Real}
    C to R: {data.source_domain: Clipart, data.target_domain: Real}
    C to A: {data.source_domain: Clipart, data.target_domain: Art}
    C to P: {data.source_domain: Clipart, data.target_domain: Product}
columns: [scenario]
metrics: [unlabeled/adapted_accuracy]
paper:  # its first 3-shot CDAC and PAC rows are marked VGG, but are AlexNet's; for BiAT it gives only means
  1, alexnet, s+t: [37.5, 63.1, 44.8, 54.3, 31.7, 31.5, 48.8, 31.1, 53.3, 48.5, 33.9, 50.8]
  1, alexnet, dann: [42.5, 64.2, 45.1, 56.4, 36.6, 32.7, 43.5, 34.4, 51.9, 51.0, 33.8, 49.4]
  1, alexnet, adr: [37.8, 63.5, 45.4, 53.5, 32.5, 32.2, 49.5, 31.8, 53.4, 49.7, 34.2, 50.4]
  1, alexnet, cdan: [36.1, 62.3, 42.2, 52.7, 28.0, 27.8, 48.7, 28.0, 51.3, 41.0, 26.8, 49.9]
  1, alexnet, ent: [26.8, 65.8, 45.8, 56.3, 23.5, 21.9, 47.4, 22.1, 53.4, 30.8, 18.1, 53.6]
  1, alexnet, mme: [42.0, 69.6, 48.3, 58.7, 37.8, 34.9, 52.5, 36.4, 57.0, 54.1, 39.5, 59.1]
  1, alexnet, pac: [49.6, 69.8, 45.9, 57.5, 42.5, 30.4, 53.1, 35.8, 51.9, 48.2, 26.0, 57.6]
  1, vgg16, s+t: [39.5, 75.3, 61.2, 71.6, 37.0, 52.0, 63.6, 37.5, 69.5, 64.5, 51.4, 65.9]
  1, vgg16, dann: [52.0, 75.7, 62.7, 72.7, 45.9, 51.3, 64.3, 44.4, 68.9, 64.2, 52.3, 65.3]
  1, vgg16, adr: [39.7, 76.2, 60.2, 71.8, 37.2, 51.4, 63.9, 39.0, 68.7, 64.8, 50.0, 65.2]
  1, vgg16, cdan: [43.3, 75.7, 60.9, 69.6, 37.4, 44.5, 67.7, 39.8, 64.8, 58.7, 41.6, 66.2]
  1, vgg16, ent: [23.7, 77.5, 64.0, 74.6, 21.3, 44.6, 66.0, 22.4, 70.6, 62.1, 25.1, 67.7]
  1, vgg16, mme: [49.1, 78.7, 65.1, 74.4, 46.2, 56.0, 68.6, 45.8, 72.2, 68.0, 57.5, 71.3]
  1, vgg16, pac: [56.4, 78.8, 64.6, 73.1, 54.7, 55.3, 69.8, 43.5, 69.5, 65.3, 45.3, 69.6]
  3, alexnet, s+t: [44.6, 66.7, 47.7, 57.8, 44.4, 36.1, 57.6, 38.8, 57.0, 54.3, 37.5, 57.9]
  3, alexnet, dann: [47.2, 66.7, 46.6, 58.1, 44.4, 36.1, 57.2, 39.8, 56.6, 54.3, 38.6, 57.9]
  3, alexnet, adr: [45.0, 66.2, 46.9, 57.3, 38.9, 36.3, 57.5, 40.0, 57.8, 53.4, 37.3, 57.7]
  3, alexnet, cdan: [41.8, 69.9, 43.2, 53.6, 35.8, 32.0, 56.3, 34.5, 53.5, 49.3, 27.9, 56.2]
  3, alexnet, ent: [44.9, 70.4, 47.1, 60.3, 41.2, 34.6, 60.7, 37.8, 60.5, 58.0, 31.8, 63.4]
  3, alexnet, mme: [51.2, 73.0, 50.3, 61.6, 47.2, 40.7, 63.9, 43.8, 61.4, 59.9, 44.7, 64.7]
  3, alexnet, ape: [51.9, 74.6, 51.2, 61.6, 47.9, 42.1, 65.5, 44.5, 60.9, 58.1, 44.3, 64.8]
  3, alexnet, cdac: [54.9, 75.8, 51.8, 64.3, 51.3, 43.6, 65.1, 47.5, 63.1, 63.0, 44.9, 65.6]
  3, alexnet, pac: [58.9, 72.4, 47.5, 61.9, 53.2, 39.6, 63.8, 49.9, 60.0, 54.5, 36.3, 64.8]
  3, vgg16, s+t: [49.6, 78.6, 63.6, 72.7, 47.2, 55.9, 69.4, 47.5, 73.4, 69.7, 56.2, 70.4]
  3, vgg16, dann: [56.1, 77.9, 63.7, 73.6, 52.4, 56.3, 69.5, 50.0, 72.3, 68.7, 56.4, 69.8]
  3, vgg16, adr: [49.0, 78.1, 62.8, 73.6, 47.8, 55.8, 69.9, 49.3, 73.3, 69.3, 56.3, 71.4]
  3, vgg16, cdan: [50.2, 80.9, 62.1, 70.8, 45.1, 50.3, 74.7, 46.0, 71.4, 65.9, 52.9, 71.2]
  3, vgg16, ent: [48.3, 81.6, 65.5, 76.6, 46.8, 56.9, 73.0, 44.8, 75.3, 72.9, 59.1, 77.0]
  3, vgg16, mme: [56.9, 82.9, 65.7, 76.7, 53.6, 59.2, 75.7, 54.9, 75.3, 72.9, 61.1, 76.3]
  3, vgg16, pac: [63.5, 82.3, 66.8, 75.8, 58.6, 57.1, 75.9, 56.7, 72.2, 70.5, 57.7, 75.3]
