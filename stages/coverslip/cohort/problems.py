"""Many cases' problems, told once for each cause."""

import re
from collections import defaultdict

from pydantic import BaseModel

MOST_LINES = 3  # for one cause; beyond that its cases share a line
MOST_NAMED = 20
PARTICULARS = re.compile(r"'[^']*'|\S*[/\\.]\w\S*|\d+")  # values, paths and numbers


class LeftOut(BaseModel):
    case: str
    reason: str


def by_cause(problems: list[LeftOut]) -> list[str]:
    causes = defaultdict(list)
    for problem in problems:
        causes[PARTICULARS.sub("", problem.reason.replace(problem.case, ""))].append(problem)
    return [line for alike in causes.values() for line in _lines(alike)]


def _lines(alike: list[LeftOut]) -> list[str]:
    lines = [f"{problem.case}: {problem.reason}" for problem in alike[:MOST_LINES]]
    if len(alike) <= MOST_LINES:
        return lines
    others = [problem.case for problem in alike[1:]]
    named = ", ".join(others[:MOST_NAMED]) + (", ..." if len(others) > MOST_NAMED else "")
    return [f"{lines[0]}. Likewise {len(others)} more: {named}"]
