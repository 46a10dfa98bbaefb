"""The files that the installed Coverslip gives a project, its own copy of the library among them."""

import tomllib
from collections.abc import Iterator
from importlib.metadata import requires, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from coverslip.core.errors import CoverslipError

LIBRARY = Path(__file__).parents[1]
END_OF_A_PROJECTS_OWN = b"\n# The project that `coverslip init` makes"  # in pyproject.toml
PINS = """\
# The versions that were installed when Coverslip wrote this. Another torch or timm would retrain every model.
{pins}
# The `coverslip` command, from this project's own copy of the library.
--editable .
"""


def shipped_files() -> dict[str, bytes]:
    """By their paths in a project."""
    library = {name: content for name, content in _files_in(LIBRARY) if not name.startswith("template/")}
    files = _template() | {f"stages/coverslip/{name}": content for name, content in library.items()}
    files["pyproject.toml"] = files["pyproject.toml"].partition(END_OF_A_PROJECTS_OWN)[0]
    files["requirements.txt"] = PINS.format(pins="\n".join(pinned("coverslip"))).encode()
    return files


def _template() -> dict[str, bytes]:
    """A wheel holds it. An editable install takes it from the checkout, which may have changed since."""
    if (LIBRARY / "template").is_dir():
        return dict(_files_in(LIBRARY / "template"))
    checkout = LIBRARY.parents[1]
    wheel = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))["tool"]["hatch"]["build"]["targets"][
        "wheel"
    ]
    if "force-include" not in wheel:
        raise CoverslipError(
            "this `coverslip` runs from a project's own copy of the library, so it has nothing newer to give. "
            "First `pip install` Coverslip from its wheel or its repository"
        )
    listed = wheel["force-include"].items()
    return {name.removeprefix("coverslip/template/"): (checkout / source).read_bytes() for source, name in listed}


def _files_in(folder: Path) -> Iterator[tuple[str, bytes]]:
    for file in sorted(folder.rglob("*")):
        if file.is_file() and "__pycache__" not in file.relative_to(folder).parts:
            yield file.relative_to(folder).as_posix(), file.read_bytes()


def pinned(package: str) -> list[str]:
    """All that a package needs, at the installed versions, without a build's tag such as +cpu."""
    found: set[tuple[str, str]] = set()
    waiting = {(package, "")}
    while waiting:
        found |= waiting
        waiting = {needed for name, extra in waiting for needed in _needs(name, extra)} - found
    names = sorted({name for name, _ in found} - {package})
    return [f"{name}=={version(name).partition('+')[0]}" for name in names]


def _needs(package: str, extra: str) -> Iterator[tuple[str, str]]:
    """What only some platforms need, such as torch's CUDA libraries, is left for pip to find on each."""
    for needed in map(Requirement, requires(package) or []):
        marker = needed.marker
        if not marker or (marker.evaluate({"extra": extra}) and "platform" not in str(marker)):
            yield from ((canonicalize_name(needed.name), its) for its in ("", *needed.extras))
