"""The folder that a coordinator or a site works in, and the results that it is left with."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from coverslip.core.errors import CoverslipError
from coverslip.core.files import read_json, require_vacant, write_json
from coverslip.federation.remote.terms import Terms, differing
from coverslip.networks.network import Network
from coverslip.reporting.card import model_card
from coverslip.reporting.words import summary
from coverslip.serving.folder import Model
from coverslip.tasks import task_named

UNFINISHED = "unfinished"
MODEL = "model"
METRICS = "metrics.json"


@contextmanager
def working_in(out: Path) -> Iterator[Path]:
    """A private folder for what a run needs until it has succeeded. `out` is new, or holds an unfinished run."""
    work = out / UNFINISHED
    if not work.is_dir():
        require_vacant(out)
        work.mkdir(mode=0o700, parents=True)
    try:
        lock = FileLock(work / "lock").acquire(blocking=False)
    except Timeout:
        raise CoverslipError(f"another process is already working in {out}") from None
    with lock:
        yield work
    shutil.rmtree(work)


def require_unchanged(record: Path, what: str, now: dict[str, Any], out: Path) -> None:
    """Against what the JSON file `record`, if there is one yet, holds under `what`."""
    if record.exists() and (changed := differing(read_json(record)[what], now)):
        raise CoverslipError(
            f"these {what} have changed since the run in {out} began: {', '.join(changed)}. "
            "Change them back, or start afresh with a new --out"
        )


def save_results(out: Path, model: Model, metrics: dict[str, Any]) -> None:
    shutil.rmtree(out / MODEL, ignore_errors=True)  # of an attempt that was cut off just before its end
    model.save(out / MODEL, model_card(model, metrics))
    write_json(out / METRICS, {model.study: {model.name: metrics}})
    print(
        *summary(model.study, task_named(model.facts.task), {model.name: metrics}),
        f"The model is in {out / MODEL}",
        sep="\n",
        flush=True,
    )


def model_of(terms: Terms, network: Network, **parts: Any) -> Model:
    """Across machines it keeps no filter of who trained it, since no party may hold one."""
    return Model(
        terms.study,
        terms.model,
        terms.title,
        networks=[network.description],
        weights=network.weights(),
        seen={},
        **parts,
    )
