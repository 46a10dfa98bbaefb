"""Classes as written, turned into indices."""

from functools import cached_property
from typing import Any

from coverslip.core.errors import CoverslipError
from coverslip.formats.names import LABEL_SEPARATOR, class_key, in_natural_order
from coverslip.ingest.entries import Case, Entry, Layout
from coverslip.ingest.layouts import class_folders, labelled_table
from coverslip.ingest.public_layouts import bus_bra_labels, panda
from coverslip.tasks.base.labels import Labels

MOST_CLASSES = 1000


class ClassLabels(Labels):
    layouts: tuple[Layout, ...] = (labelled_table, panda, bus_bra_labels, class_folders)

    @cached_property
    def stated(self) -> set[float | str]:
        return set(map(class_key, self.settings.classes or []))

    def problems(self, entry: Entry) -> list[str]:
        if not entry.label:
            return ["its label is blank"]
        if LABEL_SEPARATOR in entry.label:
            return [f"its label {entry.label!r} holds a {LABEL_SEPARATOR}, which separates the labels of a set"]
        if self.settings.classes and class_key(entry.label) not in self.stated:
            return [f"its label {entry.label!r} is none of {', '.join(self.settings.classes)}"]
        return []

    def read(self, cases: list[Case]) -> tuple[dict[str, list[Any]], dict[str, Any]]:
        labels = [case.entry.label for case in cases]
        classes = self.settings.classes or self.classes_among(labels)
        indices = {class_key(name): float(index) for index, name in enumerate(classes)}
        if len(indices) < len(classes):
            raise CoverslipError(f"ingest.classes names a class twice: {classes}")
        if len(indices) < 2:
            raise CoverslipError(f"every case has the label {classes[0]}; a study needs at least two")
        if len(indices) > MOST_CLASSES:
            raise CoverslipError(f"there are {len(indices):,} labels, above the limit of {MOST_CLASSES:,} classes")
        facts = {"classes": classes, "classes_found": not self.settings.classes}
        return {"label": [indices[class_key(label)] for label in labels]}, facts

    def classes_among(self, labels: list[str]) -> list[str]:
        """Each class as it is first spelt."""
        return in_natural_order({class_key(label): label for label in reversed(labels)}.values())
