"""A site's own cases, taken through the pipeline's steps up to training."""

from pathlib import Path

from coverslip.blur.sharpness import with_blur
from coverslip.checks.cohort import check_models
from coverslip.cohort.cases import Cohort
from coverslip.core.errors import CoverslipError
from coverslip.core.paths import FEATURES, project_root
from coverslip.federation.remote.sums import require_enough_patients
from coverslip.federation.remote.terms import Terms
from coverslip.ingest.cohort import ingest
from coverslip.inputs.features import needs_embedding, with_features
from coverslip.inputs.slides import tiled, with_mosaics
from coverslip.privacy.cohort import as_shipped
from coverslip.splitting.parts import split


def own_cohort(data: Path, name: str, terms: Terms, work: Path) -> Cohort:
    """The rows that this folder has in a pooled run. They are one site, whatever a `site` column calls them."""
    cohort = ingest(data, terms.task, terms.ingest, slides=bool(terms.tiles), site=name)
    cohort = tiled(cohort, terms.tiles, terms.ingest.leave_out_bad)
    cohort = with_mosaics(cohort, work / "mosaic")
    cohort = split(with_blur(cohort), terms.split)
    cohort.facts.tell()
    check_models(terms.study, cohort, {terms.model: terms.train}, terms.conformal)
    require_enough_patients(cohort, terms.study)
    if needs_embedding(cohort, terms.train) and (project_root() / FEATURES).resolve().is_relative_to(data.resolve()):
        raise CoverslipError(f"features would be written inside {data}; start the site from a folder outside it")
    cohort = with_features(Cohort(cohort.cases.assign(site=name), cohort.facts), terms.train)
    return as_shipped(cohort, terms.train)
