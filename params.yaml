# Every parameter is described in docs/parameters.md. `coverslip preset NAME` switches the whole recipe.
grading:
  task: grades
  title: Grading
  data: data/generated/grading/phantoms  # your cohort's folder: PANDA's layout, or one with a cases.csv
  phantoms: {patients: 600, seed: 0}
  ingest:
    leave_out_bad: false  # go on without the cases that have a problem, and list them
    label_column: null  # where it is not called label
    classes: null  # the grades in order, where they are not numbers
    unit: patient  # or case, where nobody knows whose image is whose
    patient_column: null  # of cases.csv, where it is not called patient
    patient_pattern: null  # or a regular expression whose first group, in an image's path, is the patient
    table: null  # where cases.csv lies outside the folder
    white_level: null  # of images of more than 8 bits; by default found from the cohort
  tiles:
    slide_microns_per_pixel: null  # only for slides that state no resolution
    microns_per_pixel: 2.0  # of the mosaic
    tile_px: 64
    per_side: 3
  split:
    seed: 0
    hold_out_sites: []  # these sites, whole, become the test part
    validation: 0.1
    calibration: 0.2
    test: 0.2
    folds: null  # cross-validate over all who are not tested; test may then be 0
    min_calibration: 10  # patients
    oversample: {balance: false}
  run: [resnet18]  # picks from `models`
  models:  # each entry overrides `train`
    resnet18: {network: {name: resnet18.a1_in1k}}
    fedavg: {network: {freeze_batchnorm: true}, federation: {server_momentum: 0.5}}
    attention:  # a frozen encoder on every tile, pooled by attention; it also takes files of features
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
    seed: 0
    epochs: {real: 6, phantoms: 4}  # phantoms get less, for a quick first run; one number would hold for both
    batch: 16
    keep: best
    average_flips: false
    device: auto
    processes: 1  # GPUs on each machine
    machines: 1
    privacy: null  # or {epsilon: 8, delta: 1.0e-05}, for each training patient
    network: {name: resnet18.a1_in1k, pretrained: true, freeze_batchnorm: true}
    image: {pixels: {real: 192, phantoms: 96}}
    loss: {name: cumulative}
    optimizer: {name: adamw, lr: 0.0004, weight_decay: 0.01}
    schedule: {name: cosine, warmup: 0.5}
    augment: {flip: both, quarter_turns: true, stain: 0.15, brightness: 0.05, contrast: 0.1}
  conformal:
    alpha: 0.1
    delta: null
    positive: null  # the lowest grade that means disease, for rule_out
    rule_out_alpha: 0.05
    run: [ordinal, icp, aps, mondrian_site, mondrian_blur, mondrian_class]  # the first is the default
    methods: {}  # your own, such as {by_scanner: {score: ordinal, group: scanner}}

cellularity:
  task: score
  title: Tumour cellularity
  data: data/generated/cellularity/phantoms  # BreastPathQ's layout, or a folder with a cases.csv
  phantoms: {patients: 160, seed: 0}
  ingest:
    leave_out_bad: false
    unit: patient  # or slide, where there is no patient_ids.csv
    range: [0, 1]  # the values that a score can take
    patient_column: null
    patient_pattern: null
    table: null
    white_level: null
  split:
    seed: 0
    hold_out_sites: []
    validation: 0.1
    calibration: 0.2
    test: 0.2
    folds: null
    min_calibration: 10
  run: [resnet18]
  models:
    resnet18: {network: {name: resnet18.a1_in1k}}
    fedavg: {network: {freeze_batchnorm: true}, federation: {server_momentum: 0.5}}
    convnext:
      network: {name: convnext_atto.d2_in1k}
      image: {pixels: {real: 160, phantoms: 96}}
      optimizer: {lr: 0.001, backbone_share: 0.2}
    attention:  # a frozen encoder, and a small network that pools the places of its maps
      network: {name: attention, width: 64, dropout: 0.1}
      encoder: {name: dinov2-small, pixels: 224, layers: [6, 9, 12]}
      epochs: 12
      batch: 16
      keep: last
      optimizer: {name: adamw, lr: 0.002, weight_decay: 0.05}
      augment: {drop_tiles: 0.5}
  train:
    seed: 0
    epochs: {real: 18, phantoms: 3}
    batch: 16
    keep: last
    average_flips: true
    device: auto
    processes: 1
    machines: 1
    privacy: null  # or {epsilon: 8, delta: 1.0e-05}, for each training patient
    network: {name: resnet18.a1_in1k, pretrained: true, freeze_batchnorm: true}
    image: {pixels: {real: 192, phantoms: 96}}
    loss: {name: l1, quantiles: [0.1, 0.9]}
    optimizer: {name: adamw, lr: 0.0003, weight_decay: 0.01}
    schedule: {name: cosine, warmup: 1}
    augment: {flip: both, quarter_turns: true, stain: 0.2, brightness: 0.1, contrast: 0.1, chance: 0.7}
  conformal:
    alpha: 0.1
    delta: null
    run: [icp, cqr, mondrian_site, mondrian_blur]
    methods: {}

segmentation:
  task: mask
  title: Ultrasound segmentation
  data: data/generated/segmentation/phantoms  # each sub-folder is a site
  phantoms: {patients: 200, seed: 0}
  ingest:
    leave_out_bad: false
    unit: patient
    patient_column: null
    patient_pattern: null
    table: null
    white_level: null
    lesion_values: null  # of the masks; by default all but the background
  split:
    seed: 0
    hold_out_sites: []
    validation: 0.1
    calibration: 0.15
    test: 0.15
    folds: null
    min_calibration: 14  # at each site
    oversample: {lesion_free: 3}
  run: [central, fedavg]
  models:
    central: {federation: null}
    fedavg: {federation: {server_lr: 1.0, server_momentum: 0.5}}
    alone_1: {sites: [1]}  # a site by name, or by its place in alphabetical order
    alone_2: {sites: [2]}
    alone_3: {sites: [3]}
    fedprox: {federation: {server_momentum: 0.5, proximal: 0.01}}
    rfa: {federation: {server_momentum: 0.5, rfa: true}}
    zeroing: {federation: {server_momentum: 0.5, zeroing: true}}
    clipping: {federation: {server_momentum: 0.5, clipping: true, first_bound: 5}}
    compression: {federation: {server_momentum: 0.5, compression: true}}
    secure_fixed: {federation: {server_momentum: 0.5, secure_sum: {bound: 1000}}}
    secure_adaptive: {federation: {server_momentum: 0.5, secure_sum: {bound: adaptive}}}
    frozen:  # a small head on a frozen encoder: quick, with fewer false masses and a lower Dice
      network: {name: pixel_head, width: 48, presence: true}
      encoder: {name: dinov2-small, pixels: 224, layers: [6, 9, 12]}
      epochs: 12
      keep: last
      optimizer: {lr: 0.002}
    private:  # protects a whole site, and only if the coordinator is honest
      network: {name: pixel_head, width: 8, presence: false}
      encoder: {name: dinov2-small, pixels: 224, layers: [6, 9, 12]}
      keep: last
      optimizer: {name: adam, lr: 0.003, weight_decay: 0}
      federation: {privacy: {noise: 0.1, delta: 1.0e-05}}
    private_patients:  # protects each patient; with federation: null it trains centrally
      network: {name: pixel_head, width: 8, presence: false}
      encoder: {name: dinov2-small, pixels: 224, layers: [6, 9, 12]}
      keep: last
      epochs: 50
      optimizer: {name: adam, lr: 0.01, weight_decay: 0}
      privacy: {epsilon: 8, delta: 1.0e-05, sampling_rate: 0.25}
      federation: {}
  train:
    seed: 0
    epochs: {real: 20, phantoms: 14}  # rounds, in a federation
    batch: 16
    keep: best
    average_flips: true
    device: auto
    processes: 1
    machines: 1
    privacy: null  # or {epsilon: 8, delta: 1.0e-05}, for each training patient
    network: {name: convnext_atto.d2_in1k, pretrained: true, freeze_batchnorm: true, presence: true}
    image: {pixels: {real: 192, phantoms: 64}, grey: true, clahe: null}
    loss: {name: dice, cross_entropy_weight: 1}
    optimizer: {name: adamw, lr: 0.001, backbone_share: 0.2, weight_decay: 0.01}
    schedule: {name: cosine, warmup: 0.3}
    augment: {flip: horizontal, shift: 0.1, scale: 0.25, rotate: 10, brightness: 0.15, contrast: 0.25, chance: 0.7}
  conformal:
    alpha: 0.1
    rule_out_alpha: 0.02
    run: [risk_federated, risk_site, rule_out]
    methods: {}
