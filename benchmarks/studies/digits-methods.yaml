title: Every method, from printed to handwritten digits
settings:
  preset: paper
  data: {source: ../../pacflow-home/demo/printed, target: ../../pacflow-home/demo/handwritten, test_share: 0}
  model: {backbone: convnet, image_size: 16}
  augment: {flip: false, color: false, cutout: 0.25}
  pretrain: {steps: 200, learning_rate: 0.01}
  train: {steps: 500, batch_size: 24, learning_rate: 0.01, schedule: cosine}
grid:
  method:
    s+t: {method: s+t}
    ent: {method: ent}
    mme: {method: mme}
    dann: {method: dann}
    cdan: {method: cdan}
    adr: {method: adr}
    ape: {method: ape}
    biat: {method: biat}
    cdac: {method: cdac}
    cdac at threshold 0.8: {method: cdac, cdac.threshold: 0.8}
    adamatch: {method: adamatch}
    sla: {method: sla}
    vat: {method: cr, consistency.perturbation: vat}
    s+t after rotation: {method: s+t, pretext: rotation}
    cr: {method: cr}
    pac: {method: pac}
seeds: [0, 1, 2]
parallelism: 2
