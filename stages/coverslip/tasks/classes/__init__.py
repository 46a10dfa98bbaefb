"""Two or more classes in no order, such as benign and malignant. The answer is a set of classes."""

from coverslip.tasks import Task

TASK = Task(
    losses=("cross_entropy",),
    scores=("icp", "aps", "aps_randomised", "aps_inclusive", "rule_out"),
    parameters=(
        "ingest.classes",
        "ingest.label_column",
        "tiles",
        "split.oversample.balance",
        "train.network.head",
        "train.loss.label_smoothing",
        "conformal.delta",
        "conformal.positive",
        "conformal.rule_out_alpha",
    ),
    headline=("auc", "balanced_accuracy", "sensitivity", "specificity"),
    curve="balanced_accuracy",
    promise="The set of classes holds the true class for {covered} of new cases.",
    size="{size} classes in a set",
)
