"""Where the lesions are. The answer is a mask, with a safe mask around it."""

from coverslip.tasks import Task

TASK = Task(
    losses=("dice", "tversky", "cross_entropy"),
    scores=("risk", "rule_out"),
    parameters=(
        "ingest.lesion_values",
        "split.oversample.lesion_free",
        "train.network.presence",
        "train.loss.miss_weight",
        "train.loss.cross_entropy_weight",
        "conformal.rule_out_alpha",
    ),
    headline=("dice", "missed_lesions", "false_mass"),
    curve="resized_dice",
    promise="The safe mask misses at most {missed} of an image's lesion area, on average. "
    "Images with no lesion are outside this promise.",
    size="safe masks that take up {share} of an image",
)
