"""A number in any range and unit. The answer is an interval."""

from coverslip.tasks import Task

TASK = Task(
    losses=("huber", "mse", "l1"),
    scores=("icp", "cqr", "cqr_floored"),
    parameters=(
        "ingest.label_column",
        "ingest.label_unit",
        "ingest.range",
        "tiles",
        "split.label_bins",
        "split.oversample.per_bin",
        "split.oversample.extra",
        "split.oversample.blurry_swaps",
        "train.network.head",
        "train.network.outputs",
        "train.loss.huber_delta",
        "train.loss.bands",
        "train.loss.quantiles",
        "train.loss.crossing_penalty",
        "conformal.delta",
    ),
    headline=("r2", "mae", "pk"),
    curve="r2",
    promise="The interval holds the true score for {covered} of a new patient's images, on average.",
    size="intervals {size} wide",
)
