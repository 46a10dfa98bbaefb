"""Hashes that stand in for what DVC cannot be told to watch for one model alone, or cannot see at all."""

import hashlib
from importlib.metadata import version
from pathlib import Path

from coverslip.core.files import sha256

LIBRARY = Path(__file__).parents[1]
SHAPING_WEIGHTS = ("torch", "timm", "albumentations", "opencv-python-headless", "numpy")


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:32]


def federation_fingerprint() -> str:
    return digest(*map(sha256, sorted((LIBRARY / "federation").glob("*.py"))))


def library_versions() -> dict[str, str]:
    """Without a build's tag, such as +cpu, so that machines with and without a GPU share their results."""
    return {name: version(name).partition("+")[0] for name in SHAPING_WEIGHTS}
