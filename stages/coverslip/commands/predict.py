"""`coverslip predict`: answer new cases with a model folder."""

import argparse
import sys
from pathlib import Path
from typing import Any

from coverslip.commands.model_options import add_model_arguments, add_white_level
from coverslip.serving.predictor import Predictor

PASSED_ON = (
    *("out", "method", "alpha", "site", "group", "positive", "patients"),
    *("slide_microns_per_pixel", "microns_per_pixel", "white_level", "frame"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("inputs", type=Path, nargs="+", metavar="FILES_OR_FOLDERS")
    parser.add_argument("--site", help="where the cases come from, for that site's own guarantee")
    parser.add_argument("--method", help="by default the model's first that fits")
    parser.add_argument("--group", help="the cases' group, for a method grouped by a column of your own")
    parser.add_argument("--positive", nargs="+", default=[], metavar="LABEL", help="answer by rule_out for these")
    parser.add_argument("--patients", type=Path, metavar="TABLE", help="`image` and `patient`, for the batch's test")
    parser.add_argument("--microns-per-pixel", type=float, metavar="MPP", help="of the slides, whatever they state")
    parser.add_argument("--frame", type=int, metavar="N", help="the frame to take from each DICOM clip, from 1")
    add_white_level(parser)


def run(arguments: argparse.Namespace) -> None:
    options = {name: getattr(arguments, name) for name in PASSED_ON}
    table = Predictor(arguments.model, arguments.network_code, arguments.encoder).predict(arguments.inputs, **options)
    _tell(table.attrs["summary"], arguments.out)


def _tell(summary: dict[str, Any], out: Path) -> None:
    print(
        "{answered} answered by {method} at alpha {alpha:g}; {to_review} to review; {unfamiliar} unfamiliar "
        "(up to {unfamiliar_level:.0%} of familiar cases are flagged by chance).".format(**summary)
    )
    if summary["batch_unfamiliar"]:
        print(
            f"The batch as a whole is unfamiliar (p = {summary['batch_p_value']:.2g}), so the guarantee may not hold "
            "for it. `coverslip recalibrate` restores it from a small labelled cohort."
        )
    if summary["skipped"]:
        print(f"Skipped {summary['skipped']} files that are neither images nor slides of a kind that Coverslip reads.")
    for note in summary["notes"]:
        print(note)
    print(f"See {out / 'predictions.csv'}")
    if summary["failed"]:
        sys.exit(f"error: {summary['failed']} of the files got no answer; the `error` column says why")
