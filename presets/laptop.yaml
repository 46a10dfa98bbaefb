# The default recipe, for two CPU cores. Its grading is a demonstration: real biopsies need far larger mosaics.
# No preset names your data, seeds, devices or alpha, so switching presets keeps those.
grading:
  ingest:
    unit: patient
  tiles:
    microns_per_pixel: 2.0
    tile_px: 64
    per_side: 3
  split:
    validation: 0.1
    calibration: 0.2
    test: 0.2
    min_calibration: 10
    oversample: {balance: false}
  run: [resnet18]
  models:
    resnet18: {network: {name: resnet18.a1_in1k}}
    fedavg: {network: {freeze_batchnorm: true}, federation: {server_momentum: 0.5}}
    attention:
      network: {name: attention, width: 64, dropout: 0.25}
      encoder: {name: dinov2-small, pixels: 112, microns_per_pixel: 1.0}
      epochs: 25
      batch: 16
      keep: last
      single_grade: auto
      optimizer: {name: adamw, lr: 0.003, weight_decay: 0.05}
      schedule: {name: cosine, warmup: 1}
      augment: {drop_tiles: 0.3}
  train:
    epochs: {real: 6, phantoms: 4}
    batch: 16
    keep: best
    average_flips: false
    network: {name: resnet18.a1_in1k, pretrained: true, freeze_batchnorm: true}
    image: {pixels: {real: 192, phantoms: 96}}
    loss: {name: cumulative}
    optimizer: {name: adamw, lr: 0.0004, weight_decay: 0.01}
    schedule: {name: cosine, warmup: 0.5}
    augment: {flip: both, quarter_turns: true, stain: 0.15, brightness: 0.05, contrast: 0.1}
  conformal:
    run: [ordinal, icp, aps, mondrian_site, mondrian_blur, mondrian_class]
    methods: {}

cellularity:
  ingest:
    unit: patient
  split:
    validation: 0.1
    calibration: 0.2
    test: 0.2
    min_calibration: 10
  run: [resnet18]
  models:
    resnet18: {network: {name: resnet18.a1_in1k}}
    fedavg: {network: {freeze_batchnorm: true}, federation: {server_momentum: 0.5}}
    convnext:
      network: {name: convnext_atto.d2_in1k}
      image: {pixels: {real: 160, phantoms: 96}}
      optimizer: {lr: 0.001, backbone_share: 0.2}
    attention:
      network: {name: attention, width: 64, dropout: 0.1}
      encoder: {name: dinov2-small, pixels: 224, layers: [6, 9, 12]}
      epochs: 12
      batch: 16
      keep: last
      optimizer: {name: adamw, lr: 0.002, weight_decay: 0.05}
      augment: {drop_tiles: 0.5}
  train:
    epochs: {real: 18, phantoms: 3}
    batch: 16
    keep: last
    average_flips: true
    network: {name: resnet18.a1_in1k, pretrained: true, freeze_batchnorm: true}
    image: {pixels: {real: 192, phantoms: 96}}
    loss: {name: l1, quantiles: [0.1, 0.9]}
    optimizer: {name: adamw, lr: 0.0003, weight_decay: 0.01}
    schedule: {name: cosine, warmup: 1}
    augment: {flip: both, quarter_turns: true, stain: 0.2, brightness: 0.1, contrast: 0.1, chance: 0.7}
  conformal:
    run: [icp, cqr, mondrian_site, mondrian_blur]
    methods: {}

segmentation:
  ingest:
    unit: patient
  split:
    validation: 0.1
    calibration: 0.15
    test: 0.15
    min_calibration: 14
    oversample: {lesion_free: 3}
  run: [central, fedavg]
  models:
    central: {federation: null}
    fedavg: {federation: {server_lr: 1.0, server_momentum: 0.5}}
    alone_1: {sites: [1]}
    alone_2: {sites: [2]}
    alone_3: {sites: [3]}
    fedprox: {federation: {server_momentum: 0.5, proximal: 0.01}}
    rfa: {federation: {server_momentum: 0.5, rfa: true}}
    zeroing: {federation: {server_momentum: 0.5, zeroing: true}}
    clipping: {federation: {server_momentum: 0.5, clipping: true, first_bound: 5}}
    compression: {federation: {server_momentum: 0.5, compression: true}}
    secure_fixed: {federation: {server_momentum: 0.5, secure_sum: {bound: 1000}}}
    secure_adaptive: {federation: {server_momentum: 0.5, secure_sum: {bound: adaptive}}}
    frozen:
      network: {name: pixel_head, width: 48, presence: true}
      encoder: {name: dinov2-small, pixels: 224, layers: [6, 9, 12]}
      epochs: 12
      keep: last
      optimizer: {lr: 0.002}
    private:
      network: {name: pixel_head, width: 8, presence: false}
      encoder: {name: dinov2-small, pixels: 224, layers: [6, 9, 12]}
      keep: last
      optimizer: {name: adam, lr: 0.003, weight_decay: 0}
      federation: {privacy: {noise: 0.1, delta: 1.0e-05}}
    private_patients:
      network: {name: pixel_head, width: 8, presence: false}
      encoder: {name: dinov2-small, pixels: 224, layers: [6, 9, 12]}
      keep: last
      epochs: 50
      optimizer: {name: adam, lr: 0.01, weight_decay: 0}
      privacy: {epsilon: 8, delta: 1.0e-05, sampling_rate: 0.25}
      federation: {}
  train:
    epochs: {real: 20, phantoms: 14}
    batch: 16
    keep: best
    average_flips: true
    network: {name: convnext_atto.d2_in1k, pretrained: true, freeze_batchnorm: true, presence: true}
    image: {pixels: {real: 192, phantoms: 64}, grey: true, clahe: null}
    loss: {name: dice, cross_entropy_weight: 1}
    optimizer: {name: adamw, lr: 0.001, backbone_share: 0.2, weight_decay: 0.01}
    schedule: {name: cosine, warmup: 0.3}
    augment: {flip: horizontal, shift: 0.1, scale: 0.25, rotate: 10, brightness: 0.15, contrast: 0.25, chance: 0.7}
  conformal:
    run: [risk_federated, risk_site, rule_out]
    methods: {}
