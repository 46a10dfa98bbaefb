"""One scale for all of a cohort's images of more than 8 bits."""

from collections import Counter

from coverslip.core.errors import CoverslipError
from coverslip.formats.images import usual_white_level
from coverslip.formats.raster import WhiteLevel
from coverslip.ingest.entries import Case


def choose_white_level(cases: list[Case], given: WhiteLevel) -> WhiteLevel:
    """The level that most images need. Unless one is given, an image that needs another gets a problem."""
    needs = Counter(case.contents.white_level for case in cases if case.contents.white_level)
    if not needs or given == "each":
        return given
    if given:
        if usual_white_level(given) not in needs:
            raise CoverslipError(
                f"the white level is {given:g}, but these images' values fit {max(needs):g}, so they would be "
                "nearly black or white. Change ingest.white_level, or give --white-level"
            )
        return given
    level = max(needs, key=lambda each: (needs[each], each))
    for case in cases:
        if case.contents.white_level not in (None, level):
            case.entry.problems.append(
                f"its values fit a white level of {case.contents.white_level:g}, and most images' fit {level:g}; "
                "save them alike, or set ingest.white_level for them all"
            )
    return level
