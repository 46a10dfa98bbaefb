"""A project's note of its Coverslip version, and of each file as that version wrote it."""

import hashlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from coverslip.core.errors import CoverslipError
from coverslip.core.files import write_json

RECORD = Path("coverslip.json")
FIRST_RELEASE = Path(__file__).with_name("0.1.0.json")  # whose projects keep no record


class Record(BaseModel):
    version: str
    files: dict[str, str]  # a hash of each

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> Self:
        return cls(version=version("coverslip"), files={name: _hash(files[name]) for name in sorted(files)})

    @classmethod
    def load(cls) -> Self:
        """Of the project in the working directory."""
        try:
            return cls.model_validate_json((RECORD if RECORD.exists() else FIRST_RELEASE).read_bytes())
        except ValidationError:
            raise CoverslipError(f"{RECORD} is damaged; `git checkout {RECORD}` restores it") from None

    def save(self, project: Path = Path()) -> None:
        write_json(project / RECORD, self.model_dump())

    def wrote(self, name: str, content: bytes) -> bool:
        return self.files.get(name) == _hash(content)

    def with_file(self, name: str, content: bytes) -> Self:
        return self.model_copy(update={"files": self.files | {name: _hash(content)}})


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
