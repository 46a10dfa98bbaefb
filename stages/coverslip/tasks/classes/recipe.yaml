$name:
  task: $task
  title: $title
  data: $data
  ingest:
    leave_out_bad: $leave_out_bad  # go on without the cases that have a problem, and list them
    unit: $unit  # or case, where nobody knows whose image is whose
    patient_column: $patient_column
    patient_pattern: $patient_pattern
    table: $table  # where the table of cases lies outside the folder
    white_level: $white_level  # of images of more than 8 bits; by default found from the cohort
    label_column: $label_column
    classes: $classes  # in order
  tiles:  # only for a cohort of whole slides
    slide_microns_per_pixel: null
    microns_per_pixel: 2.0
    tile_px: 64
    per_side: 3
  split:
    seed: 0
    hold_out_sites: []
    validation: 0.1
    calibration: 0.15
    test: 0.2
    folds: null  # cross-validate over all who are not tested; test may then be 0
    min_calibration: 20  # patients
    oversample: {balance: false}
  run: [$model]  # picks from `models`
  models:  # each entry overrides `train`
    main: {}
    fedavg: {network: {freeze_batchnorm: true}, federation: {server_momentum: 0.5}}
    attention:  # a frozen encoder on every tile, pooled by attention; it also takes files of features
      network: {name: attention, width: 64, dropout: 0.25}
      encoder: {name: dinov2-small, pixels: 224, microns_per_pixel: 0.5}
      epochs: 25
      batch: 16
      keep: last
      optimizer: {name: adamw, lr: 0.003, weight_decay: 0.05}
      schedule: {name: cosine, warmup: 1}
      augment: {drop_tiles: 0.3}
  train:
    seed: 0
    batch: 16
    average_flips: true
    device: auto
    processes: 1
    machines: 1
    privacy: null  # or {epsilon: 8, delta: 1.0e-05}, for each training patient
    epochs: 8
    keep: last
    network: {name: efficientnet_b0.ra_in1k, pretrained: true, freeze_batchnorm: false}
    image: {pixels: 192, grey: false}
    loss: {name: cross_entropy}
    optimizer: {name: adamw, lr: 0.0005, weight_decay: 0.01}
    schedule: {name: cosine, warmup: 1}
    augment: {flip: horizontal, quarter_turns: false, shift: 0.1, scale: 0.2, rotate: 10, brightness: 0.15, contrast: 0.2, stain: 0, chance: 0.7}
  conformal:
    alpha: 0.1
    delta: null
    positive: $positive  # the labels that mean disease
    rule_out_alpha: 0.05
    run: [icp, mondrian_class$rule_out]  # the first is the default
    methods: {}
