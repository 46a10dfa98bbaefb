"""What a cohort's figures count, which is patients only where the data says whose image is whose."""

import re

PATIENTS = "patients"


def counted(unit: str) -> str:
    """The plural noun for a unit of splitting, as a cohort's facts describe it."""
    kinds = [kind.rpartition(", ")[2] for kind in unit.split("; ")]
    nouns = {{"patient": PATIENTS, "slide": "slides", "the slide": "slides"}.get(kind, "images") for kind in kinds}
    return " or ".join(noun for noun in (PATIENTS, "slides", "images") if noun in nouns)


def caveat(noun: str) -> str:
    """Empty where every patient is known."""
    if noun == PATIENTS:
        return ""
    return (
        f"Patients are not{' all' if PATIENTS in noun else ''} known, so {noun} are counted. "
        "One person may be in both training and testing, and the figures may be too good."
    )


def reworded(sentence: str, noun: str) -> str:
    """One of our own sentences with `noun` for "patients". Users' names stand in quotes, and stay as they are."""
    return re.sub(r"('[^']*')|\bpatients\b", lambda match: match[1] or noun, sentence)
