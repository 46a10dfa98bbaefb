"""`coverslip predict`: answer new cases with a model folder."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from coverslip.cohort.images import find_images
from coverslip.cohort.spelling import folded, require_one_spelling
from coverslip.cohort.tables import csv_text, read_table
from coverslip.cohort.unit_words import caveat, counted
from coverslip.commands.model_options import add_model_arguments, require_outside
from coverslip.conformal import Calibration, Method
from coverslip.conformal.familiarity import LEVEL
from coverslip.core.errors import CoverslipError
from coverslip.core.files import require_vacant, whole, write_bytes, write_json
from coverslip.inference.folder import Model
from coverslip.inference.guarantees import Guarantees

LAST_COLUMNS = ["unfamiliar", "review", "error"]
SYNTHETIC = "This model was trained or calibrated on synthetic phantoms. Its answers say nothing about patients."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("inputs", type=Path, nargs="+", metavar="FILES_OR_FOLDERS")
    parser.add_argument("--site", help="where the cases come from, for that site's own guarantee")
    parser.add_argument("--method", help="by default the model's first that fits")
    parser.add_argument("--group", help="the cases' group, for a method grouped by a column of your own")
    parser.add_argument("--patients", type=Path, metavar="TABLE", help="`image` and `patient`, for the batch's test")


def run(arguments: argparse.Namespace) -> None:
    require_vacant(arguments.out)
    require_outside(arguments.out, [arguments.model, *arguments.inputs])
    model, files = Model.load(arguments.model), _files(arguments.inputs)
    guarantees, patients = model.guarantees, _patients(arguments.patients, files)
    name = _method_name(guarantees.methods, arguments.method, arguments.site)
    alpha = guarantees.alpha if arguments.alpha is None else arguments.alpha
    guarantees.calibrations[name].thresholds(alpha, guarantees.delta)  # refuses a bad alpha before the slow imports
    groups = _groups(name, guarantees, arguments)

    from coverslip.inference.applying import Applied, runner_for
    from coverslip.inference.predicting import Predictor
    from coverslip.inference.probe import require_same_code

    runner = runner_for(model.network, model.weights, arguments.network_code)
    applied = Applied.of(runner, model.facts, arguments.slide_microns_per_pixel)
    if model.probe:
        require_same_code(applied, model.probe)
        model.require_same_answers(arguments.model)
    with whole(arguments.out.resolve()) as out:
        table = pd.DataFrame(Predictor(model, applied, name, alpha, groups, out).rows(files))
        summary = {"method": name, "alpha": alpha} | _summary(table, patients, guarantees)
        summary |= {"synthetic": model.facts["synthetic"], "notes": _notes(model)}
        if model.facts["synthetic"]:
            table["trained_on"] = "synthetic phantoms"
        first_columns = table.columns.drop([*LAST_COLUMNS, "distance"], errors="ignore")
        table = table.reindex(columns=[*first_columns, *LAST_COLUMNS])
        table["unfamiliar"] = table["unfamiliar"].map({True: "true", False: "false"})
        write_bytes(out / "predictions.csv", csv_text(table).encode(errors="backslashreplace"))
        write_json(out / "summary.json", summary)
    _tell(summary, arguments.out)


def _files(inputs: list[Path]) -> list[Path]:
    files = [file for given in inputs for file in (find_images(given) if given.is_dir() else [given])]
    if not files:
        raise CoverslipError(f"there is no image or slide in {', '.join(map(str, inputs))}")
    return list(dict.fromkeys(files))


def _patients(table: Path | None, files: list[Path]) -> pd.Series:
    """Each file's patient. Without a table, each file is a patient."""
    if not table:
        return pd.Series(map(str, files))
    listed = read_table(table, ["patient"])
    listed.require("image", "patient")
    require_one_spelling(listed.cells["patient"], f"patients in {table}")
    images = [(table.parent / image.replace("\\", "/")).resolve() for image in listed.cells["image"]]
    patients = dict(zip(images, listed.cells["patient"], strict=True))
    if unknown := [file for file in files if not patients.get(file.resolve())]:
        raise CoverslipError(f"{table} names no patient for {unknown[0]}; its paths count from its own folder")
    return pd.Series(patients[file.resolve()] for file in files)


def _method_name(methods: dict[str, Method], chosen: str | None, site: str | None) -> str:
    if chosen and chosen not in methods:
        raise CoverslipError(f"this model has no method {chosen}; choose from {', '.join(methods)}")
    by_site = [name for name, method in methods.items() if site and method.needs_group and method.group == "site"]
    needing_none = [name for name, method in methods.items() if not method.needs_group or method.group == "blur"]
    return chosen or [*by_site, *needing_none, *methods][0]


def _groups(name: str, guarantees: Guarantees, arguments: argparse.Namespace) -> dict[str, str]:
    method = guarantees.methods[name]
    own_group = method.needs_group and method.group not in ("site", "blur")
    if arguments.group and not own_group:
        raise CoverslipError(f"--group does not apply to the method {name}; name one that it does with --method")
    groups = {}
    if arguments.site:
        groups["site"] = _calibrated_group("site", arguments.site, guarantees.calibrations.values())
    if arguments.group:
        groups[str(method.group)] = _calibrated_group(
            str(method.group), arguments.group, [guarantees.calibrations[name]]
        )
    if method.needs_group and method.group not in ("blur", *groups):
        raise CoverslipError(
            f"the method {name} needs each case's {method.group}: give --{'group' if own_group else 'site'}"
        )
    return groups


def _calibrated_group(column: str, given: str, calibrations: Iterable[Calibration]) -> str:
    """A mistyped name would get the full set, range or image for every case."""
    known = [name for each in calibrations if each.method.group == column for name in each.evidence if name]
    if given in known:
        return given
    if alike := [name for name in known if folded(name) == folded(given)]:
        return alike[0]
    have = f"it has one for {', '.join(dict.fromkeys(known))}" if known else f"it has none by {column}"
    raise CoverslipError(
        f"this model has no guarantee for the {column} {given!r}; {have}. "
        f"For a new {column}, leave the option out, or make it one with `coverslip recalibrate`"
    )


def _notes(model: Model) -> list[str]:
    notes = [
        SYNTHETIC if model.facts["synthetic"] else "",
        caveat(counted(model.facts["unit"])),
        "" if model.probe else "This folder has format 1, so the code cannot be checked against what calibrated it.",
    ]
    return list(filter(None, notes))


def _summary(table: pd.DataFrame, patients: pd.Series, guarantees: Guarantees) -> dict[str, Any]:
    answered = table.reindex(columns=["distance", "unfamiliar"]).dropna()
    p_value = guarantees.reference.shift_p_value(answered["distance"].to_numpy(), patients[answered.index])
    return {
        "answered": len(answered),
        "failed": len(table) - len(answered),
        "to_review": int((table["review"] != "").sum()),
        "unfamiliar": int(answered["unfamiliar"].sum()),
        "unfamiliar_level": guarantees.reference.level,
        "batch_unfamiliar": p_value <= LEVEL,
        "batch_p_value": p_value,
    }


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
    for note in summary["notes"]:
        print(note)
    print(f"See {out / 'predictions.csv'}")
    if summary["failed"]:
        sys.exit(f"error: {summary['failed']} of the files got no answer; the `error` column says why")
