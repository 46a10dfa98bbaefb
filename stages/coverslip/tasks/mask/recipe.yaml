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
    lesion_values: $lesion_values  # of the masks; by default all but the background
  split:
    seed: 0
    hold_out_sites: []
    validation: 0.1
    calibration: 0.15
    test: 0.2
    folds: null  # cross-validate over all who are not tested; test may then be 0
    min_calibration: 20  # patients
    oversample: {lesion_free: 3}
  run: [main]  # picks from `models`
  models:  # each entry overrides `train`
    main: {}
    fedavg: {network: {freeze_batchnorm: true}, federation: {server_momentum: 0.5}}
  train:
    seed: 0
    batch: 16
    average_flips: true
    device: auto
    processes: 1
    machines: 1
    privacy: null  # or {epsilon: 8, delta: 1.0e-05}, for each training patient
    epochs: 20
    keep: best
    network: {name: convnext_atto.d2_in1k, pretrained: true, freeze_batchnorm: true, presence: true}
    image: {pixels: 192, grey: false}
    loss: {name: dice, cross_entropy_weight: 1}
    optimizer: {name: adamw, lr: 0.001, backbone_share: 0.2, weight_decay: 0.01}
    schedule: {name: cosine, warmup: 0.3}
    augment: {flip: horizontal, quarter_turns: false, shift: 0.1, scale: 0.25, rotate: 10, brightness: 0.15, contrast: 0.2, stain: 0, chance: 0.7}
  conformal:
    alpha: 0.1
    rule_out_alpha: 0.02
    run: [risk_federated, risk_site]  # the first is the default; add rule_out to clear lesion-free images
    methods: {}
