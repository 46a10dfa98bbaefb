"""What the commands that take a model folder share."""

import argparse
from pathlib import Path

from coverslip.core.errors import CoverslipError


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL_DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--alpha", type=float, help="the error rate; by default the model's own")
    parser.add_argument("--slide-microns-per-pixel", type=float, metavar="MPP", help="for slides that state none")
    parser.add_argument("--network-code", type=Path, metavar="FILE", help="for a network defined by your own code")


def require_outside(out: Path, inputs: list[Path]) -> None:
    """Results among the images would be taken for cases next time."""
    for folder in inputs:
        if out.resolve().is_relative_to(folder.resolve()):
            raise CoverslipError(f"--out lies inside {folder}, and Coverslip never writes to its inputs")
