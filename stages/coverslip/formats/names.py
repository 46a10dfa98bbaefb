"""Names, labels and numbers as people write them, and which of them are the same."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable

from coverslip.core.errors import CoverslipError

MOST_LISTED = 20
LABEL_SEPARATOR = "|"
SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "val", "valid", "dev"], "validation"),
    **dict.fromkeys(["calibration", "cal", "calib", "calibrate"], "calibration"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def column_name(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().casefold())


def to_number(text: str) -> float:
    """The value of 0.5, 0,5 or 50%, and NaN for anything that is not a number."""
    if "_" in text:  # Python alone reads 1_2 as twelve
        return math.nan
    plain = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        return float(plain[:-1].rstrip() + "e-2" if plain.endswith("%") else plain)
    except ValueError:
        return math.nan


def are_numbers(names: Iterable[str]) -> bool:
    return all(math.isfinite(to_number(name)) for name in names)


def class_key(label: str) -> float | str:
    """What two spellings of one class share: 1.0 is 1, and High Grade is high_grade."""
    number = to_number(label)
    return number if math.isfinite(number) else column_name(label)


def in_natural_order(names: Collection[str]) -> list[str]:
    return sorted(names, key=to_number) if are_numbers(names) else sorted(names, key=str.casefold)


def among_classes(stated: Collection[str], classes: Collection[str], what: str) -> list[str]:
    """The `classes` that `stated` names in any spelling, in their own order. They must leave some over."""
    keys = set(map(class_key, stated))
    if unknown := [name for name in stated if class_key(name) not in map(class_key, classes)]:
        raise CoverslipError(f"{what}: {unknown[0]} is not among the classes ({', '.join(classes)})")
    if stated and len(keys) == len(classes):
        raise CoverslipError(f"{what} names every class, which leaves none negative")
    return [name for name in classes if class_key(name) in keys]


def folded(name: str) -> str:
    """`name` without its letter case, spaces and invisible characters."""
    plain = "".join(unicodedata.normalize("NFKC", name).casefold().split())
    return plain if plain.isascii() else "".join(filter(_is_visible, plain))


def require_one_spelling(names: Iterable[str], what: str) -> None:
    """P1 and p1 may be one patient or two, and a wrong guess would put one person on both sides of a split."""
    distinct = list(dict.fromkeys(names))
    keys = list(map(folded, distinct))
    if len(set(keys)) == len(keys):
        return
    spellings = defaultdict(list)
    for name, key in zip(distinct, keys, strict=True):
        spellings[key].append(name)
    clashes = [" and ".join(map(repr, alike)) for alike in spellings.values() if len(alike) > 1]
    more = [f"and {len(clashes) - MOST_LISTED} more"] if len(clashes) > MOST_LISTED else []
    heading = (
        f"these {what} differ only in letter case, spaces or invisible characters. "
        "Spell them alike if they are the same, and plainly apart if not:"
    )
    raise CoverslipError("\n  ".join([heading, *clashes[:MOST_LISTED], *more]))


def _is_visible(character: str) -> bool:
    return unicodedata.category(character) not in ("Cc", "Cf") and not "\ufe00" <= character <= "\ufe0f"
