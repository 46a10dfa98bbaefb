"""What `recalibrate` and `evaluate` share: a labelled cohort that is new to a model."""

import argparse
from pathlib import Path

from coverslip.cohort.cases import Cohort
from coverslip.commands.model_options import add_ingest_arguments, add_model_arguments, ingest_settings
from coverslip.conformal import Method
from coverslip.core.errors import CoverslipError
from coverslip.core.files import require_vacant
from coverslip.inference.guarantees import Guarantees, groups_of
from coverslip.ingest.cohort import ingest
from coverslip.serving.files import require_outside
from coverslip.serving.folder import Model
from coverslip.serving.predictor import Predictor


def add_cohort_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("cohort", type=Path, metavar="COHORT", help="labelled cases that the model has never seen")
    add_ingest_arguments(parser)
    parser.add_argument(
        "--other-patients", action="store_true", help="ids that the model knows are other people's here"
    )


def open_model(arguments: argparse.Namespace) -> Predictor:
    require_vacant(arguments.out)
    require_outside(arguments.out, [arguments.model, arguments.cohort])
    return Predictor(arguments.model, arguments.network_code, arguments.encoder)


def read_cohort(model: Model, arguments: argparse.Namespace, part: str) -> Cohort:
    """The cases of every patient who is marked for no other part, all as `part`."""
    settings = ingest_settings(arguments, model.facts)
    cohort = ingest(arguments.cohort, model.facts.task, settings, slides=bool(model.facts.tiles))
    cohort.facts.tell()
    marked = ~cohort.cases["split"].isin(["", part])
    cases = cohort.cases[~marked.groupby(cohort.cases["unit"]).transform("any")]
    if cases.empty:
        raise CoverslipError(f"every patient in {arguments.cohort} is marked for another part than {part}")
    notes = [f"{len(cohort.cases) - len(cases)} cases are not used, as their patients are marked for another part."]
    own: dict[str, object] = {"unit": cohort.facts.unit, "synthetic": model.facts.synthetic or cohort.facts.synthetic}
    own |= {"white_level": cohort.facts.white_level, "lesion_values": cohort.facts.lesion_values}
    facts = cohort.facts.but(**dict(model.facts) | own, notes=cohort.facts.notes + (notes if marked.any() else []))
    facts.tell(since=cohort.facts)
    return Cohort(cases.assign(part=part).reset_index(drop=True), facts)


def usable_methods(guarantees: Guarantees, cohort: Cohort) -> dict[str, Method]:
    """The model's methods, less any that is grouped by a column which this cohort lacks."""
    methods = {
        name: each for name, each in guarantees.methods.items() if {*groups_of([each])} <= {"blur", *cohort.cases}
    }
    if not methods:
        raise CoverslipError(
            f"this model's methods need the columns {', '.join(groups_of(guarantees.methods.values()))}"
        )
    return methods
