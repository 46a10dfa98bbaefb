# The three published recipes, faults included: how they differ from laptop.yaml.
# docs/datasets.md lists what they leave unstated, and where this deviates.
grading:
  ingest: {unit: image}
  tiles: {microns_per_pixel: 2.0, tile_px: 128, per_side: 6, grey_below: 150, drop_short: true}
  split: {validation: 0.0875, calibration: 0, test: 0.1625, stratify: [label], oversample: {balance: true}}
  run: [efficientnet_b2, densenet121]
  models:
    efficientnet_b2: {network: {name: efficientnet_b2.ra_in1k}, optimizer: {weight_decay: 0.004}, schedule: {patience: 4}}
    densenet121: {network: {name: densenet121.tv_in1k}, optimizer: {weight_decay: 0.05}, schedule: {patience: 5}}
  train:
    epochs: 100
    batch: 16
    patience: 10
    average_flips: false
    network: {freeze_batchnorm: false}
    image: {pixels: 768}
    loss: {name: cross_entropy, label_smoothing: 0.1}
    optimizer: {name: sgd, lr: 0.003, momentum: 0.9}
    schedule: {name: plateau, warmup: 0, factor: 0.1}
    augment: {flip: both, quarter_turns: true, shift: 0.0625, scale: 0.1, rotate: 45, stain: 0, brightness: 0, contrast: 0}
  conformal:
    run: [icp, aps, mondrian_site, mondrian_blur]
    methods:
      aps: {score: aps_inclusive}

cellularity:
  ingest: {unit: image}
  split:  # BreastPathQ's validation folder is the test part, which leaves 70 : 15 : 15 for the other three
    validation: 0.135
    calibration: 0.135
    test: 0.1
    stratify: [label, blur]
    label_bins: 10
    oversample: {per_bin: 300, extra: [[0, 0, 300], [0.3, 0.7, 300], [0.7, 1, 300]], blurry_swaps: 200}
  run: [efficientnet_b3, efficientnet_b3_cqr, densenet169, densenet169_cqr]
  models:
    efficientnet_b3: {network: {name: efficientnet_b3.ra2_in1k, outputs: point}}
    efficientnet_b3_cqr: {network: {name: efficientnet_b3.ra2_in1k, outputs: quantiles}}
    densenet169: {network: {name: densenet169.tv_in1k, outputs: point}}
    densenet169_cqr: {network: {name: densenet169.tv_in1k, outputs: quantiles}}
  train:
    epochs: 1000
    batch: 16
    patience: 200
    keep: best
    average_flips: false
    network: {freeze_batchnorm: false, head: [512, 128], dropout: 0.4}
    image: {pixels: 380}
    loss: {name: huber, huber_delta: 1, bands: [[0.3, 0.7, 2], [0.7, 1, 1.5]], quantiles: [0.05, 0.95], crossing_penalty: 1}
    optimizer: {name: adamw, lr: 0.0003, weight_decay: 0.0001}
    schedule: {name: cosine, warmup: 0, period: 200}
    augment: {flip: horizontal, quarter_turns: false, shift: 0.05, scale: 0.1, rotate: 15, stain: 0, brightness: 0.2, contrast: 0.2, chance: 0.5}
  conformal:
    run: [icp, mondrian_blur, cqr]
    methods:
      icp: {score: icp, percentile: true, clip: false}
      mondrian_blur: {score: icp, group: blur, percentile: true, pool_small_groups: true}
      cqr: {score: cqr_floored, percentile: true}

segmentation:
  ingest: {unit: image}
  split: {validation: 0.1, calibration: 0, test: 0.1, stratify: [site], oversample: {lesion_free: 1}}
  run: [
    central,
    fedavg_3, weighted_mean_3, rfa_3, zeroing_3, clipping_3,
    private_3, compression_3, secure_fixed_3, secure_adaptive_3,
    fedavg_5, weighted_mean_5, rfa_5, zeroing_5, clipping_5,
    private_5, compression_5, secure_fixed_5, secure_adaptive_5,
    fedavg_7, weighted_mean_7, rfa_7, zeroing_7, clipping_7,
    private_7, compression_7, secure_fixed_7, secure_adaptive_7,
  ]
  models:  # the weighted mean is the same algorithm as FedAvg; the study ran both
    fedavg_3: {federation: {divide: []}}
    weighted_mean_3: {federation: {divide: []}}
    rfa_3: {federation: {divide: [], rfa: true}}
    zeroing_3: {federation: {divide: [], zeroing: true}}
    clipping_3: {federation: {divide: [], clipping: true}}
    private_3: {federation: {divide: [], privacy: {noise: 0.1}}}
    compression_3: {federation: {divide: [], compression: true}}
    secure_fixed_3: {federation: {divide: [], secure_sum: {bound: 1000}}}
    secure_adaptive_3: {federation: {divide: [], secure_sum: {bound: adaptive}}}
    fedavg_5: {federation: {divide: [2, 2]}}
    weighted_mean_5: {federation: {divide: [2, 2]}}
    rfa_5: {federation: {divide: [2, 2], rfa: true}}
    zeroing_5: {federation: {divide: [2, 2], zeroing: true}}
    clipping_5: {federation: {divide: [2, 2], clipping: true}}
    private_5: {federation: {divide: [2, 2], privacy: {noise: 0.1}}}
    compression_5: {federation: {divide: [2, 2], compression: true}}
    secure_fixed_5: {federation: {divide: [2, 2], secure_sum: {bound: 1000}}}
    secure_adaptive_5: {federation: {divide: [2, 2], secure_sum: {bound: adaptive}}}
    fedavg_7: {federation: {divide: [3, 3]}}
    weighted_mean_7: {federation: {divide: [3, 3]}}
    rfa_7: {federation: {divide: [3, 3], rfa: true}}
    zeroing_7: {federation: {divide: [3, 3], zeroing: true}}
    clipping_7: {federation: {divide: [3, 3], clipping: true}}
    private_7: {federation: {divide: [3, 3], privacy: {noise: 0.1}}}
    compression_7: {federation: {divide: [3, 3], compression: true}}
    secure_fixed_7: {federation: {divide: [3, 3], secure_sum: {bound: 1000}}}
    secure_adaptive_7: {federation: {divide: [3, 3], secure_sum: {bound: adaptive}}}
  train:
    epochs: 500
    batch: 32
    keep: last
    average_flips: false
    network: {name: unet, pretrained: false, presence: false, dropout: 0.2}
    image: {pixels: 128, grey: true, clahe: 2.0}
    loss: {name: dice, cross_entropy_weight: 0}
    optimizer: {name: adam, lr: 0.0001, weight_decay: 0}
    schedule: {name: constant, warmup: 0}
    augment: {flip: horizontal, shift: 0, scale: 0, rotate: 0, brightness: 0, contrast: 0}
  conformal:
    run: [risk_federated, risk_site]
