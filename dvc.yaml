# Three studies through the same stages. Each stage lists the code that it imports, and a test holds it to that.
# A stage that reads images depends on a table with their hashes, so one changed pixel reruns it.
vars:
  - lib: stages/coverslip

stages:
  grading_check:
    cmd: python stages/check.py grading
    deps:
      - stages/check.py
      - ${lib}/core
      - ${lib}/checks.py
      - ${lib}/cohort/settings.py
      - ${lib}/cohort/split_settings.py
      - ${lib}/conformal
      - ${lib}/federation/settings.py
      - ${lib}/inference/settings.py
      - ${lib}/learning/settings.py
      - ${lib}/phantoms/settings.py
      - ${lib}/slides/settings.py
    params: [grading]
    outs: [data/generated/grading/check]

  grading_phantoms:
    cmd: python stages/phantoms.py grading
    deps:
      - stages/phantoms.py
      - ${lib}/core
      - ${lib}/phantoms
      - data/generated/grading/check
    params: [grading.phantoms]
    outs: [data/generated/grading/phantoms]

  grading_ingest:
    cmd: python stages/ingest.py grading
    deps:
      - stages/ingest.py
      - ${lib}/core
      - ${lib}/cohort
      - ${lib}/slides
      - data/generated/grading/check
      - ${grading.data}
    params: [grading.data, grading.ingest]
    outs: [data/generated/grading/ingest]

  grading_tiles:
    cmd: python stages/tiles.py grading
    deps:
      - stages/tiles.py
      - ${lib}/core
      - ${lib}/cohort/cases.py
      - ${lib}/slides
      - data/generated/grading/ingest
    params: [grading.ingest, grading.tiles]
    outs: [data/generated/grading/tiles]

  grading_mosaic:
    cmd: python stages/mosaic.py grading
    deps:
      - stages/mosaic.py
      - ${lib}/core
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/images.py
      - ${lib}/slides
      - data/generated/grading/tiles
    outs: [data/generated/grading/mosaic]

  grading_blur:
    cmd: python stages/blur.py grading
    deps:
      - stages/blur.py
      - ${lib}/core
      - ${lib}/cohort/blur.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/images.py
      - data/generated/grading/mosaic
    outs: [data/generated/grading/blur]

  grading_split:
    cmd: python stages/split.py grading
    deps:
      - stages/split.py
      - ${lib}/core
      - ${lib}/cohort/blur.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/oversampling.py
      - ${lib}/cohort/split.py
      - ${lib}/cohort/split_settings.py
      - data/generated/grading/blur
    params: [grading.split]
    outs: [data/generated/grading/split]

  grading_train:
    foreach: ${grading.run}
    do:
      cmd: python stages/train.py grading ${item}
      deps:
        - stages/train.py
        - ${lib}/core
        - ${lib}/cohort/cases.py
        - ${lib}/cohort/images.py
        - ${lib}/federation
        - ${lib}/learning
        - ${lib}/training.py
        - networks
        - data/generated/grading/split
      params:
        - grading.train
        - grading.models.${item}
      outs:
        - data/generated/grading/train/${item}
        - reports/grading/curves/${item}.csv

  grading_infer:
    foreach: ${grading.run}
    do:
      cmd: python stages/infer.py grading ${item}
      deps:
        - stages/infer.py
        - ${lib}/core
        - ${lib}/inference/applying.py
        - ${lib}/inference/probe.py
        - ${lib}/slides
        - ${lib}/cohort/blur.py
        - ${lib}/cohort/cases.py
        - ${lib}/cohort/images.py
        - ${lib}/conformal
        - ${lib}/inference/inferring.py
        - ${lib}/inference/masks.py
        - ${lib}/inference/outputs.py
        - ${lib}/inference/running.py
        - ${lib}/learning
        - networks
        - data/generated/grading/split
        - data/generated/grading/train/${item}
      outs:
        - data/generated/grading/infer/${item}

  grading_calibrate:
    foreach: ${grading.run}
    do:
      cmd: python stages/calibrate.py grading ${item}
      deps:
        - stages/calibrate.py
        - ${lib}/core
        - ${lib}/cohort/cases.py
        - ${lib}/conformal
        - ${lib}/inference/guarantees.py
        - ${lib}/inference/outputs.py
        - ${lib}/inference/settings.py
        - data/generated/grading/infer/${item}
      params: [grading.conformal]
      outs:
        - data/generated/grading/calibrate/${item}

  grading_evaluate:
    cmd: python stages/evaluate.py grading
    deps:
      - stages/evaluate.py
      - ${lib}/core
      - ${lib}/cohort/unit_words.py
      - ${lib}/reporting/baseline.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/images.py
      - ${lib}/conformal
      - ${lib}/inference/answers.py
      - ${lib}/inference/guarantees.py
      - ${lib}/inference/outputs.py
      - ${lib}/inference/masks.py
      - ${lib}/inference/settings.py
      - ${lib}/reporting/bootstrap.py
      - ${lib}/reporting/evaluation.py
      - ${lib}/reporting/masses.py
      - ${lib}/reporting/metrics.py
      - data/generated/grading/train
      - data/generated/grading/infer
      - data/generated/grading/calibrate
    params: [grading.run, grading.conformal]
    outs: [data/generated/grading/evaluate]
    metrics:
      - reports/grading.json: {cache: false}

  grading_plot:
    cmd: python stages/plot.py grading
    deps:
      - stages/plot.py
      - ${lib}/core
      - ${lib}/cohort/unit_words.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/images.py
      - ${lib}/conformal
      - ${lib}/inference/guarantees.py
      - ${lib}/inference/outputs.py
      - ${lib}/inference/masks.py
      - ${lib}/reporting/masses.py
      - ${lib}/reporting/metrics.py
      - ${lib}/reporting/results.py
      - ${lib}/reporting/words.py
      - ${lib}/cohort/tables.py
      - ${lib}/reporting/figures
      - ${lib}/slides
      - data/generated/grading/split
      - data/generated/grading/infer
      - data/generated/grading/calibrate
      - data/generated/grading/evaluate
      - reports/grading/curves
    outs: [reports/grading/figures]

  grading_package:
    foreach: ${grading.run}
    do:
      cmd: python stages/package.py grading ${item}
      deps:
        - stages/package.py
        - ${lib}/core
        - ${lib}/cohort/spelling.py
        - ${lib}/cohort/unit_words.py
        - ${lib}/inference/seen.py
        - ${lib}/cohort/cases.py
        - ${lib}/conformal
        - ${lib}/inference/folder.py
        - ${lib}/inference/guarantees.py
        - ${lib}/inference/outputs.py
        - ${lib}/reporting/card.py
        - ${lib}/reporting/words.py
        - data/generated/grading/train/${item}
        - data/generated/grading/infer/${item}
        - data/generated/grading/calibrate/${item}
        - data/generated/grading/split
        - reports/grading.json
      outs:
        - models/grading/${item}
        - data/generated/grading/package/${item}.json

  grading_report:
    cmd: python stages/report.py grading
    deps:
      - stages/report.py
      - ${lib}/core
      - ${lib}/cohort/unit_words.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/images.py
      - ${lib}/conformal
      - ${lib}/inference/guarantees.py
      - ${lib}/inference/outputs.py
      - ${lib}/inference/masks.py
      - ${lib}/reporting/masses.py
      - ${lib}/reporting/metrics.py
      - ${lib}/reporting/results.py
      - ${lib}/reporting/words.py
      - ${lib}/cohort/tables.py
      - ${lib}/reporting/page
      - data/generated/grading/split
      - data/generated/grading/infer
      - data/generated/grading/calibrate
      - data/generated/grading/evaluate
      - reports/grading.json
      - reports/grading/figures
    outs: [reports/grading/index.html, reports/grading/test_cases.csv]

  grading:
    cmd: python stages/summary.py grading
    deps:
      - stages/summary.py
      - ${lib}/core
      - ${lib}/cohort/unit_words.py
      - ${lib}/conformal
      - ${lib}/reporting/words.py
      - reports/grading.json
      - reports/grading/index.html
      - models/grading

  cellularity_check:
    cmd: python stages/check.py cellularity
    deps:
      - stages/check.py
      - ${lib}/core
      - ${lib}/checks.py
      - ${lib}/cohort/settings.py
      - ${lib}/cohort/split_settings.py
      - ${lib}/conformal
      - ${lib}/federation/settings.py
      - ${lib}/inference/settings.py
      - ${lib}/learning/settings.py
      - ${lib}/phantoms/settings.py
      - ${lib}/slides/settings.py
    params: [cellularity]
    outs: [data/generated/cellularity/check]

  cellularity_phantoms:
    cmd: python stages/phantoms.py cellularity
    deps:
      - stages/phantoms.py
      - ${lib}/core
      - ${lib}/phantoms
      - data/generated/cellularity/check
    params: [cellularity.phantoms]
    outs: [data/generated/cellularity/phantoms]

  cellularity_ingest:
    cmd: python stages/ingest.py cellularity
    deps:
      - stages/ingest.py
      - ${lib}/core
      - ${lib}/cohort
      - ${lib}/slides
      - data/generated/cellularity/check
      - ${cellularity.data}
    params: [cellularity.data, cellularity.ingest]
    outs: [data/generated/cellularity/ingest]

  cellularity_blur:
    cmd: python stages/blur.py cellularity
    deps:
      - stages/blur.py
      - ${lib}/core
      - ${lib}/cohort/blur.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/images.py
      - data/generated/cellularity/ingest
    outs: [data/generated/cellularity/blur]

  cellularity_split:
    cmd: python stages/split.py cellularity
    deps:
      - stages/split.py
      - ${lib}/core
      - ${lib}/cohort/blur.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/oversampling.py
      - ${lib}/cohort/split.py
      - ${lib}/cohort/split_settings.py
      - data/generated/cellularity/blur
    params: [cellularity.split]
    outs: [data/generated/cellularity/split]

  cellularity_train:
    foreach: ${cellularity.run}
    do:
      cmd: python stages/train.py cellularity ${item}
      deps:
        - stages/train.py
        - ${lib}/core
        - ${lib}/cohort/cases.py
        - ${lib}/cohort/images.py
        - ${lib}/federation
        - ${lib}/learning
        - ${lib}/training.py
        - networks
        - data/generated/cellularity/split
      params:
        - cellularity.train
        - cellularity.models.${item}
      outs:
        - data/generated/cellularity/train/${item}
        - reports/cellularity/curves/${item}.csv

  cellularity_infer:
    foreach: ${cellularity.run}
    do:
      cmd: python stages/infer.py cellularity ${item}
      deps:
        - stages/infer.py
        - ${lib}/core
        - ${lib}/inference/applying.py
        - ${lib}/inference/probe.py
        - ${lib}/slides
        - ${lib}/cohort/blur.py
        - ${lib}/cohort/cases.py
        - ${lib}/cohort/images.py
        - ${lib}/conformal
        - ${lib}/inference/inferring.py
        - ${lib}/inference/masks.py
        - ${lib}/inference/outputs.py
        - ${lib}/inference/running.py
        - ${lib}/learning
        - networks
        - data/generated/cellularity/split
        - data/generated/cellularity/train/${item}
      outs:
        - data/generated/cellularity/infer/${item}

  cellularity_calibrate:
    foreach: ${cellularity.run}
    do:
      cmd: python stages/calibrate.py cellularity ${item}
      deps:
        - stages/calibrate.py
        - ${lib}/core
        - ${lib}/cohort/cases.py
        - ${lib}/conformal
        - ${lib}/inference/guarantees.py
        - ${lib}/inference/outputs.py
        - ${lib}/inference/settings.py
        - data/generated/cellularity/infer/${item}
      params: [cellularity.conformal]
      outs:
        - data/generated/cellularity/calibrate/${item}

  cellularity_evaluate:
    cmd: python stages/evaluate.py cellularity
    deps:
      - stages/evaluate.py
      - ${lib}/core
      - ${lib}/cohort/unit_words.py
      - ${lib}/reporting/baseline.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/images.py
      - ${lib}/conformal
      - ${lib}/inference/answers.py
      - ${lib}/inference/guarantees.py
      - ${lib}/inference/outputs.py
      - ${lib}/inference/masks.py
      - ${lib}/inference/settings.py
      - ${lib}/reporting/bootstrap.py
      - ${lib}/reporting/evaluation.py
      - ${lib}/reporting/masses.py
      - ${lib}/reporting/metrics.py
      - data/generated/cellularity/train
      - data/generated/cellularity/infer
      - data/generated/cellularity/calibrate
    params: [cellularity.run, cellularity.conformal]
    outs: [data/generated/cellularity/evaluate]
    metrics:
      - reports/cellularity.json: {cache: false}

  cellularity_plot:
    cmd: python stages/plot.py cellularity
    deps:
      - stages/plot.py
      - ${lib}/core
      - ${lib}/cohort/unit_words.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/images.py
      - ${lib}/conformal
      - ${lib}/inference/guarantees.py
      - ${lib}/inference/outputs.py
      - ${lib}/inference/masks.py
      - ${lib}/reporting/masses.py
      - ${lib}/reporting/metrics.py
      - ${lib}/reporting/results.py
      - ${lib}/reporting/words.py
      - ${lib}/cohort/tables.py
      - ${lib}/reporting/figures
      - ${lib}/slides
      - data/generated/cellularity/split
      - data/generated/cellularity/infer
      - data/generated/cellularity/calibrate
      - data/generated/cellularity/evaluate
      - reports/cellularity/curves
    outs: [reports/cellularity/figures]

  cellularity_package:
    foreach: ${cellularity.run}
    do:
      cmd: python stages/package.py cellularity ${item}
      deps:
        - stages/package.py
        - ${lib}/core
        - ${lib}/cohort/spelling.py
        - ${lib}/cohort/unit_words.py
        - ${lib}/inference/seen.py
        - ${lib}/cohort/cases.py
        - ${lib}/conformal
        - ${lib}/inference/folder.py
        - ${lib}/inference/guarantees.py
        - ${lib}/inference/outputs.py
        - ${lib}/reporting/card.py
        - ${lib}/reporting/words.py
        - data/generated/cellularity/train/${item}
        - data/generated/cellularity/infer/${item}
        - data/generated/cellularity/calibrate/${item}
        - data/generated/cellularity/split
        - reports/cellularity.json
      outs:
        - models/cellularity/${item}
        - data/generated/cellularity/package/${item}.json

  cellularity_report:
    cmd: python stages/report.py cellularity
    deps:
      - stages/report.py
      - ${lib}/core
      - ${lib}/cohort/unit_words.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/images.py
      - ${lib}/conformal
      - ${lib}/inference/guarantees.py
      - ${lib}/inference/outputs.py
      - ${lib}/inference/masks.py
      - ${lib}/reporting/masses.py
      - ${lib}/reporting/metrics.py
      - ${lib}/reporting/results.py
      - ${lib}/reporting/words.py
      - ${lib}/cohort/tables.py
      - ${lib}/reporting/page
      - data/generated/cellularity/split
      - data/generated/cellularity/infer
      - data/generated/cellularity/calibrate
      - data/generated/cellularity/evaluate
      - reports/cellularity.json
      - reports/cellularity/figures
    outs: [reports/cellularity/index.html, reports/cellularity/test_cases.csv]

  cellularity:
    cmd: python stages/summary.py cellularity
    deps:
      - stages/summary.py
      - ${lib}/core
      - ${lib}/cohort/unit_words.py
      - ${lib}/conformal
      - ${lib}/reporting/words.py
      - reports/cellularity.json
      - reports/cellularity/index.html
      - models/cellularity

  segmentation_check:
    cmd: python stages/check.py segmentation
    deps:
      - stages/check.py
      - ${lib}/core
      - ${lib}/checks.py
      - ${lib}/cohort/settings.py
      - ${lib}/cohort/split_settings.py
      - ${lib}/conformal
      - ${lib}/federation/settings.py
      - ${lib}/inference/settings.py
      - ${lib}/learning/settings.py
      - ${lib}/phantoms/settings.py
      - ${lib}/slides/settings.py
    params: [segmentation]
    outs: [data/generated/segmentation/check]

  segmentation_phantoms:
    cmd: python stages/phantoms.py segmentation
    deps:
      - stages/phantoms.py
      - ${lib}/core
      - ${lib}/phantoms
      - data/generated/segmentation/check
    params: [segmentation.phantoms]
    outs: [data/generated/segmentation/phantoms]

  segmentation_ingest:
    cmd: python stages/ingest.py segmentation
    deps:
      - stages/ingest.py
      - ${lib}/core
      - ${lib}/cohort
      - ${lib}/slides
      - data/generated/segmentation/check
      - ${segmentation.data}
    params: [segmentation.data, segmentation.ingest]
    outs: [data/generated/segmentation/ingest]

  segmentation_blur:
    cmd: python stages/blur.py segmentation
    deps:
      - stages/blur.py
      - ${lib}/core
      - ${lib}/cohort/blur.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/images.py
      - data/generated/segmentation/ingest
    outs: [data/generated/segmentation/blur]

  segmentation_split:
    cmd: python stages/split.py segmentation
    deps:
      - stages/split.py
      - ${lib}/core
      - ${lib}/cohort/blur.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/oversampling.py
      - ${lib}/cohort/split.py
      - ${lib}/cohort/split_settings.py
      - data/generated/segmentation/blur
    params: [segmentation.split]
    outs: [data/generated/segmentation/split]

  segmentation_train:
    foreach: ${segmentation.run}
    do:
      cmd: python stages/train.py segmentation ${item}
      deps:
        - stages/train.py
        - ${lib}/core
        - ${lib}/cohort/cases.py
        - ${lib}/cohort/images.py
        - ${lib}/federation
        - ${lib}/learning
        - ${lib}/training.py
        - networks
        - data/generated/segmentation/split
      params:
        - segmentation.train
        - segmentation.models.${item}
      outs:
        - data/generated/segmentation/train/${item}
        - reports/segmentation/curves/${item}.csv

  segmentation_infer:
    foreach: ${segmentation.run}
    do:
      cmd: python stages/infer.py segmentation ${item}
      deps:
        - stages/infer.py
        - ${lib}/core
        - ${lib}/inference/applying.py
        - ${lib}/inference/probe.py
        - ${lib}/slides
        - ${lib}/cohort/blur.py
        - ${lib}/cohort/cases.py
        - ${lib}/cohort/images.py
        - ${lib}/conformal
        - ${lib}/inference/inferring.py
        - ${lib}/inference/masks.py
        - ${lib}/inference/outputs.py
        - ${lib}/inference/running.py
        - ${lib}/learning
        - networks
        - data/generated/segmentation/split
        - data/generated/segmentation/train/${item}
      outs:
        - data/generated/segmentation/infer/${item}

  segmentation_calibrate:
    foreach: ${segmentation.run}
    do:
      cmd: python stages/calibrate.py segmentation ${item}
      deps:
        - stages/calibrate.py
        - ${lib}/core
        - ${lib}/cohort/cases.py
        - ${lib}/conformal
        - ${lib}/inference/guarantees.py
        - ${lib}/inference/outputs.py
        - ${lib}/inference/settings.py
        - data/generated/segmentation/infer/${item}
      params: [segmentation.conformal]
      outs:
        - data/generated/segmentation/calibrate/${item}

  segmentation_evaluate:
    cmd: python stages/evaluate.py segmentation
    deps:
      - stages/evaluate.py
      - ${lib}/core
      - ${lib}/cohort/unit_words.py
      - ${lib}/reporting/baseline.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/images.py
      - ${lib}/conformal
      - ${lib}/inference/answers.py
      - ${lib}/inference/guarantees.py
      - ${lib}/inference/outputs.py
      - ${lib}/inference/masks.py
      - ${lib}/inference/settings.py
      - ${lib}/reporting/bootstrap.py
      - ${lib}/reporting/evaluation.py
      - ${lib}/reporting/masses.py
      - ${lib}/reporting/metrics.py
      - data/generated/segmentation/train
      - data/generated/segmentation/infer
      - data/generated/segmentation/calibrate
    params: [segmentation.run, segmentation.conformal]
    outs: [data/generated/segmentation/evaluate]
    metrics:
      - reports/segmentation.json: {cache: false}

  segmentation_plot:
    cmd: python stages/plot.py segmentation
    deps:
      - stages/plot.py
      - ${lib}/core
      - ${lib}/cohort/unit_words.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/images.py
      - ${lib}/conformal
      - ${lib}/inference/guarantees.py
      - ${lib}/inference/outputs.py
      - ${lib}/inference/masks.py
      - ${lib}/reporting/masses.py
      - ${lib}/reporting/metrics.py
      - ${lib}/reporting/results.py
      - ${lib}/reporting/words.py
      - ${lib}/cohort/tables.py
      - ${lib}/reporting/figures
      - ${lib}/slides
      - data/generated/segmentation/split
      - data/generated/segmentation/infer
      - data/generated/segmentation/calibrate
      - data/generated/segmentation/evaluate
      - reports/segmentation/curves
    outs: [reports/segmentation/figures]

  segmentation_package:
    foreach: ${segmentation.run}
    do:
      cmd: python stages/package.py segmentation ${item}
      deps:
        - stages/package.py
        - ${lib}/core
        - ${lib}/cohort/spelling.py
        - ${lib}/cohort/unit_words.py
        - ${lib}/inference/seen.py
        - ${lib}/cohort/cases.py
        - ${lib}/conformal
        - ${lib}/inference/folder.py
        - ${lib}/inference/guarantees.py
        - ${lib}/inference/outputs.py
        - ${lib}/reporting/card.py
        - ${lib}/reporting/words.py
        - data/generated/segmentation/train/${item}
        - data/generated/segmentation/infer/${item}
        - data/generated/segmentation/calibrate/${item}
        - data/generated/segmentation/split
        - reports/segmentation.json
      outs:
        - models/segmentation/${item}
        - data/generated/segmentation/package/${item}.json

  segmentation_report:
    cmd: python stages/report.py segmentation
    deps:
      - stages/report.py
      - ${lib}/core
      - ${lib}/cohort/unit_words.py
      - ${lib}/cohort/cases.py
      - ${lib}/cohort/images.py
      - ${lib}/conformal
      - ${lib}/inference/guarantees.py
      - ${lib}/inference/outputs.py
      - ${lib}/inference/masks.py
      - ${lib}/reporting/masses.py
      - ${lib}/reporting/metrics.py
      - ${lib}/reporting/results.py
      - ${lib}/reporting/words.py
      - ${lib}/cohort/tables.py
      - ${lib}/reporting/page
      - data/generated/segmentation/split
      - data/generated/segmentation/infer
      - data/generated/segmentation/calibrate
      - data/generated/segmentation/evaluate
      - reports/segmentation.json
      - reports/segmentation/figures
    outs: [reports/segmentation/index.html, reports/segmentation/test_cases.csv]

  segmentation:
    cmd: python stages/summary.py segmentation
    deps:
      - stages/summary.py
      - ${lib}/core
      - ${lib}/cohort/unit_words.py
      - ${lib}/conformal
      - ${lib}/reporting/words.py
      - reports/segmentation.json
      - reports/segmentation/index.html
      - models/segmentation

plots:
  - reports/grading/curves: {x: epoch, y: [loss, val_loss, val_qwk]}
  - reports/cellularity/curves: {x: epoch, y: [loss, val_loss, val_r2]}
  - reports/segmentation/curves: {x: epoch, y: [loss, val_loss, val_dice]}
