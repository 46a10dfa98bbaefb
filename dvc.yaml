# Each step is defined once, for grading, and every other study merges it. `coverslip add` writes a new study's entries.
# A step lists its script, its fingerprint and its data. `environment` finds the code behind each script from its imports.
# A federation's code is watched through plan/. A step that reads images depends on a table with their hashes.
plots:
  - reports/grading/curves: {x: epoch, y: [loss, val_loss, val_qwk]}
  - reports/cellularity/curves: {x: epoch, y: [loss, val_loss, val_r2]}
  - reports/segmentation/curves: {x: epoch, y: [loss, val_loss, val_resized_dice]}

stages:
  environment:
    cmd: python stages/environment.py
    always_changed: true
    outs:
      - data/generated/environment

  grading_check: &check
    cmd: python stages/check.py ${study}
    vars: [study: grading]
    deps:
      - stages/check.py
      - data/generated/environment/${study}/check
      - stages/coverslip/tasks
    outs:
      - data/generated/${study}/check

  grading_phantoms: &phantoms
    cmd: python stages/phantoms.py ${study}
    vars: [study: grading]
    deps:
      - stages/phantoms.py
      - data/generated/environment/${study}/phantoms
      - data/generated/${study}/check/cohort
    params:
      - ${study}.phantoms
    outs:
      - data/generated/${study}/phantoms

  grading_networks: &networks
    cmd: python stages/networks.py ${study}
    vars: [study: grading]
    deps:
      - stages/networks.py
      - data/generated/environment/${study}/networks
      - data/generated/${study}/check/models
      - networks
    outs:
      - data/generated/${study}/networks

  grading_ingest: &ingest
    cmd: python stages/ingest.py ${study}
    vars: [study: grading]
    deps:
      - stages/ingest.py
      - data/generated/environment/${study}/ingest
      - data/generated/${study}/check/cohort
      - ${grading.data}
    params:
      - ${study}.data
      - ${study}.ingest
    outs:
      - data/generated/${study}/ingest

  grading_tiles: &tiles
    cmd: python stages/tiles.py ${study}
    vars: [study: grading]
    deps:
      - stages/tiles.py
      - data/generated/environment/${study}/tiles
      - data/generated/${study}/check/tiles
      - data/generated/${study}/ingest
    params:
      - ${study}.ingest
    outs:
      - data/generated/${study}/tiles

  grading_embed:
    foreach: ${grading.run}
    do: &embed
      cmd: python stages/embed.py ${study} ${item}
      vars: [study: grading]
      deps:
        - stages/embed.py
        - data/generated/environment/${study}/embed
        - data/generated/${study}/check/models
        - networks
        - data/generated/${study}/networks
        - data/generated/${study}/tiles
      outs:
        - data/generated/${study}/embed/${item}

  grading_mosaic: &mosaic
    cmd: python stages/mosaic.py ${study}
    vars: [study: grading]
    deps:
      - stages/mosaic.py
      - data/generated/environment/${study}/mosaic
      - data/generated/${study}/tiles
    outs:
      - data/generated/${study}/mosaic

  grading_blur: &blur
    cmd: python stages/blur.py ${study}
    vars: [study: grading]
    deps:
      - stages/blur.py
      - data/generated/environment/${study}/blur
      - data/generated/${study}/mosaic
    outs:
      - data/generated/${study}/blur

  grading_split: &split
    cmd: python stages/split.py ${study}
    vars: [study: grading]
    deps:
      - stages/split.py
      - data/generated/environment/${study}/split
      - data/generated/${study}/blur
    params:
      - ${study}.split
    outs:
      - data/generated/${study}/split

  grading_plan: &plan
    cmd: python stages/plan.py ${study}
    vars: [study: grading]
    deps:
      - stages/plan.py
      - data/generated/environment/${study}/plan
      - data/generated/environment/${study}/federation
      - data/generated/${study}/check/models
      - data/generated/${study}/split
    params:
      - ${study}.conformal
    outs:
      - data/generated/${study}/plan

  grading_train:
    foreach: ${grading.run}
    do: &train
      cmd: python stages/train.py ${study} ${item}
      vars: [study: grading]
      deps:
        - stages/train.py
        - data/generated/environment/${study}/train
        - data/generated/${study}/check/curve
        - networks
        - data/generated/${study}/networks
        - data/generated/${study}/split
        - data/generated/${study}/embed/${item}
        - data/generated/${study}/plan/${item}
      params:
        - ${study}.train
        - ${study}.models.${item}
      outs:
        - data/generated/${study}/train/${item}
        - reports/${study}/curves/${item}.csv

  grading_infer:
    foreach: ${grading.run}
    do: &infer
      cmd: python stages/infer.py ${study} ${item}
      vars: [study: grading]
      deps:
        - stages/infer.py
        - data/generated/environment/${study}/infer
        - networks
        - data/generated/${study}/split
        - data/generated/${study}/train/${item}
      outs:
        - data/generated/${study}/infer/${item}

  grading_calibrate:
    foreach: ${grading.run}
    do: &calibrate
      cmd: python stages/calibrate.py ${study} ${item}
      vars: [study: grading]
      deps:
        - stages/calibrate.py
        - data/generated/environment/${study}/calibrate
        - data/generated/${study}/infer/${item}
      params:
        - ${study}.conformal
      outs:
        - data/generated/${study}/calibrate/${item}

  grading_evaluate: &evaluate
    cmd: python stages/evaluate.py ${study}
    vars: [study: grading]
    deps:
      - stages/evaluate.py
      - data/generated/environment/${study}/evaluate
      - data/generated/${study}/check/words
      - data/generated/${study}/train
      - data/generated/${study}/infer
      - data/generated/${study}/calibrate
    params:
      - ${study}.run
      - ${study}.conformal
    outs:
      - data/generated/${study}/evaluate
    metrics:
      - reports/${study}.json: {cache: false}

  grading_plot: &plot
    cmd: python stages/plot.py ${study}
    vars: [study: grading]
    deps:
      - stages/plot.py
      - data/generated/environment/${study}/plot
      - data/generated/${study}/split
      - data/generated/${study}/infer
      - data/generated/${study}/calibrate
      - data/generated/${study}/evaluate
      - reports/${study}/curves
    outs:
      - reports/${study}/figures

  grading_package:
    foreach: ${grading.run}
    do: &package
      cmd: python stages/package.py ${study} ${item}
      vars: [study: grading]
      deps:
        - stages/package.py
        - data/generated/environment/${study}/package
        - data/generated/${study}/check/words
        - data/generated/${study}/split
        - data/generated/${study}/train/${item}
        - data/generated/${study}/infer/${item}
        - data/generated/${study}/calibrate/${item}
        - data/generated/${study}/evaluate
        - reports/${study}.json
      outs:
        - models/${study}/${item}
        - data/generated/${study}/package/${item}.json

  grading_report: &report
    cmd: python stages/report.py ${study}
    vars: [study: grading]
    deps:
      - stages/report.py
      - data/generated/environment/${study}/report
      - data/generated/${study}/check/words
      - data/generated/${study}/split
      - data/generated/${study}/infer
      - data/generated/${study}/calibrate
      - data/generated/${study}/evaluate
      - reports/${study}.json
      - reports/${study}/figures
    params:
      - ${study}.data
    outs:
      - reports/${study}/index.html
      - reports/${study}/test_cases.csv
      - reports/${study}/table.csv
      - reports/${study}/table.md

  grading: &summary
    cmd: python stages/summary.py ${study}
    vars: [study: grading]
    deps:
      - stages/summary.py
      - data/generated/environment/${study}/summary
      - data/generated/${study}/check/words
      - reports/${study}.json
      - reports/${study}/index.html
      - models/${study}

  cellularity_check: {<<: *check, vars: [study: cellularity]}
  cellularity_phantoms: {<<: *phantoms, vars: [study: cellularity]}
  cellularity_networks: {<<: *networks, vars: [study: cellularity]}
  cellularity_ingest:
    <<: *ingest
    vars: [study: cellularity]
    deps:  # YAML cannot add to a merged list
      - stages/ingest.py
      - data/generated/environment/${study}/ingest
      - data/generated/${study}/check/cohort
      - ${cellularity.data}
  cellularity_tiles: {<<: *tiles, vars: [study: cellularity]}
  cellularity_embed: {foreach: "${cellularity.run}", do: {<<: *embed, vars: [study: cellularity]}}
  cellularity_mosaic: {<<: *mosaic, vars: [study: cellularity]}
  cellularity_blur: {<<: *blur, vars: [study: cellularity]}
  cellularity_split: {<<: *split, vars: [study: cellularity]}
  cellularity_plan: {<<: *plan, vars: [study: cellularity]}
  cellularity_train: {foreach: "${cellularity.run}", do: {<<: *train, vars: [study: cellularity]}}
  cellularity_infer: {foreach: "${cellularity.run}", do: {<<: *infer, vars: [study: cellularity]}}
  cellularity_calibrate: {foreach: "${cellularity.run}", do: {<<: *calibrate, vars: [study: cellularity]}}
  cellularity_evaluate: {<<: *evaluate, vars: [study: cellularity]}
  cellularity_plot: {<<: *plot, vars: [study: cellularity]}
  cellularity_package: {foreach: "${cellularity.run}", do: {<<: *package, vars: [study: cellularity]}}
  cellularity_report: {<<: *report, vars: [study: cellularity]}
  cellularity: {<<: *summary, vars: [study: cellularity]}

  segmentation_check: {<<: *check, vars: [study: segmentation]}
  segmentation_phantoms: {<<: *phantoms, vars: [study: segmentation]}
  segmentation_networks: {<<: *networks, vars: [study: segmentation]}
  segmentation_ingest:
    <<: *ingest
    vars: [study: segmentation]
    deps:  # YAML cannot add to a merged list
      - stages/ingest.py
      - data/generated/environment/${study}/ingest
      - data/generated/${study}/check/cohort
      - ${segmentation.data}
  segmentation_tiles: {<<: *tiles, vars: [study: segmentation]}
  segmentation_embed: {foreach: "${segmentation.run}", do: {<<: *embed, vars: [study: segmentation]}}
  segmentation_mosaic: {<<: *mosaic, vars: [study: segmentation]}
  segmentation_blur: {<<: *blur, vars: [study: segmentation]}
  segmentation_split: {<<: *split, vars: [study: segmentation]}
  segmentation_plan: {<<: *plan, vars: [study: segmentation]}
  segmentation_train: {foreach: "${segmentation.run}", do: {<<: *train, vars: [study: segmentation]}}
  segmentation_infer: {foreach: "${segmentation.run}", do: {<<: *infer, vars: [study: segmentation]}}
  segmentation_calibrate: {foreach: "${segmentation.run}", do: {<<: *calibrate, vars: [study: segmentation]}}
  segmentation_evaluate: {<<: *evaluate, vars: [study: segmentation]}
  segmentation_plot: {<<: *plot, vars: [study: segmentation]}
  segmentation_package: {foreach: "${segmentation.run}", do: {<<: *package, vars: [study: segmentation]}}
  segmentation_report: {<<: *report, vars: [study: segmentation]}
  segmentation: {<<: *summary, vars: [study: segmentation]}
