"""Fingerprint each step of each study: the code that it can run, and what else DVC cannot be told to watch for it.

This always runs. A step then names one small file in dvc.yaml, which keeps dvc.lock short, and DVC rewrites the whole
of that after every stage.
"""

from pathlib import Path
from typing import Any

from coverslip.core.errors import plain_errors
from coverslip.core.files import sha256
from coverslip.core.fingerprints import digest
from coverslip.core.params import read_params, with_implied
from coverslip.core.paths import ENVIRONMENT
from coverslip.tasks.fingerprints import code_fingerprint, federation_fingerprint

SCRIPTS = [script for script in Path(__file__).parent.glob("[!.]*.py") if script.stem != "environment"]


def table_hash(study: dict[str, Any]) -> str:
    """Of `ingest.table`. A later stage names any mistake in it."""
    ingest = study.get("ingest")
    table = Path(str(ingest.get("table") or "")) if isinstance(ingest, dict) else Path()
    return sha256(table) if table.is_file() else ""


def write_fingerprints(name: str, study: dict[str, Any]) -> None:
    besides_code = {"check": repr(study), "ingest": table_hash(study)}
    folder = ENVIRONMENT / name
    folder.mkdir(parents=True, exist_ok=True)
    for script in SCRIPTS:
        code = code_fingerprint(script, str(study.get("task")))
        (folder / script.stem).write_text(digest(code, besides_code.get(script.stem, "")))
    (folder / "federation").write_text(federation_fingerprint())


if __name__ == "__main__":
    with plain_errors():
        for name, section in read_params().items():
            if isinstance(section, dict):
                write_fingerprints(str(name), with_implied(name, section))
