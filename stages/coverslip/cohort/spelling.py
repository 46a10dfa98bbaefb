"""Names that a person would take for the same."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from coverslip.core.errors import CoverslipError

MOST_LISTED = 20


def folded(name: str) -> str:
    """`name` without its letter case, spaces and invisible characters."""
    plain = "".join(unicodedata.normalize("NFKC", name).casefold().split())
    return plain if plain.isascii() else "".join(filter(_is_visible, plain))


def require_one_spelling(names: Iterable[str], what: str) -> None:
    """P1 and p1 may be one patient or two, and a wrong guess would put one person on both sides of a split."""
    spellings = defaultdict(list)
    for name in dict.fromkeys(names):
        spellings[folded(name)].append(name)
    if clashes := [" and ".join(map(repr, alike)) for alike in spellings.values() if len(alike) > 1]:
        more = [f"and {len(clashes) - MOST_LISTED} more"] if len(clashes) > MOST_LISTED else []
        heading = (
            f"these {what} differ only in letter case, spaces or invisible characters. "
            "Spell them alike if they are the same, and plainly apart if not:"
        )
        raise CoverslipError("\n  ".join([heading, *clashes[:MOST_LISTED], *more]))


def _is_visible(character: str) -> bool:
    return unicodedata.category(character) not in ("Cc", "Cf") and not "\ufe00" <= character <= "\ufe0f"
