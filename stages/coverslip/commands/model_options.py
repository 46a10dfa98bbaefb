"""What the commands that take a model folder share."""

import argparse
from pathlib import Path

from coverslip.cohort.cases import ModelFacts
from coverslip.config.ingest import IngestSettings

INGEST_OPTIONS = (
    *("unit", "patient_column", "patient_pattern", "label_column", "leave_out_bad"),
    *("table", "white_level", "lesion_values"),
)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL_DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--alpha", type=float, help="the error rate; by default the model's own")
    parser.add_argument("--slide-microns-per-pixel", type=float, metavar="MPP", help="for slides that state none")
    parser.add_argument("--network-code", type=Path, metavar="FILE", help="for a network defined by your own code")
    parser.add_argument("--encoder", type=Path, metavar="PATH", help="a frozen encoder's folder, or its code")


def add_ingest_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--unit", choices=["patient", "case", "slide"], default="patient", help="as ingest.unit")
    parser.add_argument("--patient-column", metavar="NAME", help="where cases.csv does not call it patient")
    parser.add_argument(
        "--patient-pattern", metavar="REGEX", help="its first group, in an image's path, is the patient"
    )
    parser.add_argument("--label-column", metavar="NAME", help="where the table does not call it label")
    parser.add_argument("--leave-out-bad", action="store_true", help="go on without the cases that have a problem")
    parser.add_argument("--table", metavar="FILE", help="the table of cases, where it lies outside the cohort's folder")
    parser.add_argument("--lesion-values", nargs="+", metavar="VALUE", help="of the masks, such as 1 or '#ff0000'")
    add_white_level(parser)


def add_white_level(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--white-level", type=float, metavar="VALUE", help="of images of more than 8 bits")


def ingest_options(arguments: argparse.Namespace) -> dict[str, object]:
    return {name: getattr(arguments, name) for name in INGEST_OPTIONS}


def ingest_settings(arguments: argparse.Namespace, facts: ModelFacts) -> IngestSettings:
    """For reading a new cohort's labels and images as the model knows them."""
    labels = {"classes": facts.classes or None, "range": facts.range, "label_unit": facts.label_unit}
    reading = {name: getattr(arguments, name) or getattr(facts, name) for name in ("white_level", "lesion_values")}
    return IngestSettings.parse(ingest_options(arguments) | labels | reading, "ingest")
