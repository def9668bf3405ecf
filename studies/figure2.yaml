title: "Figure 2: perturbations (Office-Home, Real to Clipart, AlexNet, 3 labels a class)"
settings:
  preset: paper
  model.backbone: alexnet
  data: {dataset: office-home, source_domain: Real, target_domain: Clipart}
grid:
  perturbation:
    none (S+T): {method: s+t}
    VAT: {method: cr, consistency.perturbation: vat}
    colour jitter: {consistency.perturbation: jitter}
    RandAugment: {consistency.perturbation: randaugment}
    both: {consistency.perturbation: both}
metrics: [unlabeled/adapted_accuracy]
paper:
  none (S+T): [44.6]
  VAT: [48.3]
  both: [58.9]
