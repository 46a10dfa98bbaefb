"""Files that appear whole or not at all."""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from coverslip.core.errors import CoverslipError

DRAFT = ".draft-"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A draft path for a file or folder, moved to `path` once the block has succeeded.

    An empty folder is filled and not replaced, since it may be a mount point or somebody's working directory.
    """
    in_place = _is_vacant(path)
    beside = path if in_place else path.parent
    beside.mkdir(parents=True, exist_ok=True)
    prefix = f"{DRAFT}{zlib.crc32(os.fsencode(path.absolute().name)):08x}-"
    with TemporaryDirectory(prefix=prefix, dir=beside) as drafts:
        draft = Path(drafts, path.name or "draft")
        yield draft
        if in_place and draft.is_dir():
            require_vacant(path)
            for child in draft.iterdir():
                child.replace(path / child.name)
        else:
            draft.replace(path)
    if path.is_dir():  # a killed run's draft of a folder can be large, and hold patients' images
        for abandoned in [*path.parent.glob(f"{prefix}*"), *path.glob(f"{prefix}*")]:
            shutil.rmtree(abandoned, ignore_errors=True)


def require_vacant(folder: Path) -> None:
    if folder.exists() and not _is_vacant(folder):
        raise CoverslipError(f"{folder} already exists and is not empty; choose a new folder")


def _is_vacant(folder: Path) -> bool:
    """A new disk holds lost+found."""
    return folder.is_dir() and all(path.name.startswith((DRAFT, "lost+found")) for path in folder.iterdir())


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_write(path) as draft, draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, json.dumps(content, indent=1, allow_nan=False).encode() + b"\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
