"""Hashes of the code that a piece of work can run, found from its imports, and of the libraries under it."""

import ast
import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib.metadata import version
from importlib.util import resolve_name
from pathlib import Path

from coverslip.core.files import sha256

LIBRARY = Path(__file__).parents[1]
FEDERATION = LIBRARY / "federation"
SHAPING_WEIGHTS = ("torch", "timm", "albumentations", "opencv-python-headless", "numpy")

_code_hash = cache(sha256)


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:32]


def library_versions() -> dict[str, str]:
    """Without a build's tag, such as +cpu, so that machines with and without a GPU share their results."""
    return {name: version(name).partition("+")[0] for name in SHAPING_WEIGHTS}


def files_fingerprint(files: Iterable[Path]) -> str:
    return digest(*sorted(map(_code_hash, files)))


def reached(start: Iterable[Path], leads_to: Callable[[Path], set[Path]]) -> set[Path]:
    found: set[Path] = set()
    waiting = set(start)
    while waiting:
        found |= waiting
        waiting = {other for file in waiting for other in leads_to(file)} - found
    return found


@cache
def imported_names(file: Path) -> set[str]:
    """The dotted name of all that a file imports, inside functions too, but not for type checking alone."""
    package = ".".join((LIBRARY.name, *file.parent.parts[len(LIBRARY.parts) :]))
    names = set()
    for node in _statements(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names |= {f"{module}.{alias.name}" for alias in node.names}
    return names


@cache
def imported_files(file: Path) -> set[Path]:
    return {found for name in imported_names(file) for found in library_files(name)}


@cache
def library_files(name: str) -> set[Path]:
    """The files that importing a dotted name runs, but for the library's own `__init__`, which no stage calls."""
    package, *parts = name.split(".")
    paths = [LIBRARY.joinpath(*parts[: depth + 1]) for depth in range(len(parts))] if package == LIBRARY.name else []
    return {file for path in paths for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()}


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """As `ast.walk`, but past expressions, which are most of a file and hold no import."""
    yield node
    for_type_checking = isinstance(node, ast.If) and getattr(node.test, "id", None) == "TYPE_CHECKING"
    for child in () if for_type_checking else ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)
