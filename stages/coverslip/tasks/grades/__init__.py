"""Classes in an order, such as ISUP 0 to 5. The answer is a set of grades."""

from dataclasses import replace

from coverslip.tasks import classes

TASK = replace(
    classes.TASK,
    builds_on="classes",
    losses=("cross_entropy", "cumulative"),
    scores=(*classes.TASK.scores, "ordinal"),
    parameters=(*classes.TASK.parameters, "train.single_grade"),
    headline=("qwk", "accuracy"),
    curve="qwk",
    promise="The set of grades holds the true grade for {covered} of new cases.",
    size="{size} grades in a set",
)
