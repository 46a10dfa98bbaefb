"""Grades need an order: that of their numbers, or the one that the user states."""

from coverslip.formats.names import are_numbers, to_number
from coverslip.ingest.entries import Entry
from coverslip.tasks.classes.labels import ClassLabels

LONGEST_SCALE = 20  # gaps are filled in whole-number scales of up to this many grades


class GradeLabels(ClassLabels):
    def problems(self, entry: Entry) -> list[str]:
        if entry.label and not self.settings.classes and not are_numbers([entry.label]):
            return [f"its label {entry.label!r} is not a number; list named grades, in order, in ingest.classes"]
        return super().problems(entry)

    def classes_among(self, labels: list[str]) -> list[str]:
        """A grade that no case has keeps its place on the scale."""
        values = sorted(set(map(to_number, labels)))
        if all(value.is_integer() for value in values) and values[-1] - values[0] < LONGEST_SCALE:
            return [str(grade) for grade in range(int(values[0]), int(values[-1]) + 1)]
        return [str(value).removesuffix(".0") for value in values]
