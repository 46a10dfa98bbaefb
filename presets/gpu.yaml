# For the full datasets on a GPU: how they differ from laptop.yaml. This recipe has not been run on them.
grading:  # after the PANDA challenge's winner: the 4x level, 36 tiles of 256 px, a small EfficientNet, a cumulative loss
  tiles: {microns_per_pixel: 2.0, tile_px: 256, per_side: 6}
  split: {calibration: 0.1, test: 0.15}
  run: [efficientnet_b0]
  models:
    efficientnet_b0: {network: {name: efficientnet_b0.ra_in1k}}
    attention: {encoder: {pixels: 224, microns_per_pixel: 0.5}}
  train:
    epochs: 30
    batch: 8
    average_flips: true
    network: {freeze_batchnorm: false}
    image: {pixels: 1536}
    optimizer: {lr: 0.0003}
    schedule: {warmup: 1}

cellularity:
  run: [resnet50]
  models:
    resnet50: {network: {name: resnet50.a1_in1k}}
  train:
    epochs: 40
    image: {pixels: 512}
    optimizer: {lr: 0.0002}

segmentation:
  train:
    epochs: 60
    network: {name: convnext_tiny.fb_in22k}
    image: {pixels: 256}
    optimizer: {backbone_share: 0.1}
