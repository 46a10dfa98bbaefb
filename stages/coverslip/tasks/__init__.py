"""The kinds of answer. Each task is a folder here, with a module for each part that `base` describes.

Parts are imported only when asked for, so that reading a cohort needs neither torch nor matplotlib.
"""

from dataclasses import dataclass
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec

TASKS = ("grades", "classes", "score", "mask")


@dataclass(frozen=True)
class Task:
    """What a task accepts, and how its answers are put in words. Its folder's `__init__` holds one as TASK."""

    losses: tuple[str, ...]
    scores: tuple[str, ...]  # of conformal methods
    parameters: tuple[str, ...]  # those that it uses, among the parameters that only some tasks do
    headline: tuple[str, ...]  # metrics; models are chosen by the first
    curve: str  # the training curve that chooses the best epoch
    promise: str  # with {covered} and {missed}
    size: str  # of an answer, with {size} as a number and {share} as a percentage
    builds_on: str | None = None  # the task that supplies the parts which this one's folder lacks

    @property
    def main(self) -> str:
        return self.headline[0]


def task_named(name: str) -> Task:
    return import_module(f"{__name__}.{name}").TASK


def recipe_of(task: str) -> str:
    """The section of params.yaml that a new study starts from, as a template."""
    recipe = files(f"{__name__}.{task}") / "recipe.yaml"
    parent = task_named(task).builds_on
    return recipe_of(parent) if parent and not recipe.is_file() else recipe.read_text("utf-8")


def part_module(task: str, part: str) -> str:
    """The name of the module that holds that part of the task."""
    module = f"{__name__}.{task}.{part}"
    parent = task_named(task).builds_on
    return part_module(parent, part) if parent and not find_spec(module) else module


def part_class[Part](task: str, base: type[Part]) -> type[Part]:
    """The task's own subclass of `base`."""
    module = import_module(part_module(task, base.__module__.rpartition(".")[2]))
    classes = [member for member in vars(module).values() if isinstance(member, type) and issubclass(member, base)]
    return next(found for found in classes if found.__module__ == module.__name__)
