"""Note what DVC cannot be told to watch, which is why this always runs: libraries' versions, and outside tables."""

from pathlib import Path

from coverslip.core.files import sha256, write_json
from coverslip.core.fingerprints import library_versions
from coverslip.core.params import read_params
from coverslip.core.paths import GENERATED


def table_hash(study: object) -> str | None:
    """Of `ingest.table`. A later stage names any mistake in it."""
    ingest = study.get("ingest") if isinstance(study, dict) else None
    table = Path(str(ingest.get("table") or "")) if isinstance(ingest, dict) else Path()
    return sha256(table) if table.is_file() else None


if __name__ == "__main__":
    write_json(GENERATED / "environment.json", library_versions())
    for name, study in read_params().items():
        write_json(GENERATED / "environment" / f"{name}.table", table_hash(study))
