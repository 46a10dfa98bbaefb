"""The one table of cases that every stage after ingest works from, and the facts of the cohort as a whole."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict

from coverslip.cohort.features import FeatureKind
from coverslip.cohort.problems import LeftOut, by_cause
from coverslip.cohort.units import counted
from coverslip.config.encoder import EncoderSettings
from coverslip.config.tiles import TileSettings
from coverslip.core.errors import CoverslipError
from coverslip.core.files import read_json, write_bytes, write_json
from coverslip.core.paths import CASES, FACTS

FLOATS = ("label", "blur", "repeats", "lesion_share", "fold")


class ModelFacts(BaseModel):
    """What a model keeps of its cohort. None of it names a case."""

    model_config = ConfigDict(frozen=True)

    task: str
    synthetic: bool = False
    unit: str = "patient"  # of splitting, in words
    by_patient: bool = True  # false for the published protocol, which splits by image
    classes: list[str] = []
    range: tuple[float, float] | None = None  # of a score
    label_unit: str = ""
    white_level: float | Literal["each"] | None = None  # of images of more than 8 bits that state none
    lesion_values: list[str] | None = None  # of masks, where not all paint is lesion
    tiles: TileSettings | None = None  # where the cases are slides
    features: FeatureKind | None = None  # where the network takes those
    encoder: EncoderSettings | None = None  # that made them, unless they were made elsewhere
    single_grade: Literal["likeliest", "mean"] = "likeliest"
    blur_cuts: list[float] = []  # none where the cases have no picture
    calibrates_on: Literal["calibration", "validation"] = "calibration"
    folds: int | None = None  # where it calibrates across that many

    @property
    def counted(self) -> str:
        """What the figures count: patients, or what stands in for them."""
        return counted(self.unit)

    def but(self, **changes: Any) -> Self:
        return self.model_validate(dict(self) | changes)

    def with_choices(self, training: dict[str, Any]) -> Self:
        """With what a model's training chose on its validation part."""
        return self.but(single_grade=training.get("single_grade", self.single_grade))


class Facts(ModelFacts):
    layouts: dict[str, str] = {}  # by site folder
    slides: bool = False
    classes_found: bool = False  # among the labels, and not declared
    duplicates: dict[str, int] = {}  # how many `images` are near-duplicates, in how many `groups`
    out_of_fold: bool = False  # there is no test part, and the folds' own cases stand in for it
    held_out: list[str] = []
    federation: list[str] = []  # the sites of a federated model, which alone calibrate it
    left_out: list[LeftOut] = []
    notes: list[str] = []

    def for_model(self) -> ModelFacts:
        return ModelFacts(**dict(self))

    def tell(self, since: "Facts | None" = None) -> None:
        """Print what was left out and noted, less what an earlier step has printed."""
        for line in by_cause(self.left_out[len(since.left_out) if since else 0 :]):
            print(f"left out {line}")
        for note in self.notes[len(since.notes) if since else 0 :]:
            print(f"note: {note}")


@dataclass
class Cohort:
    cases: pd.DataFrame  # a row a case; text, but for FLOATS and the list of paths in `masks`
    facts: Facts

    def save(self, folder: Path) -> None:
        cases = self.cases.assign(masks=self.cases["masks"].map(json.dumps)) if "masks" in self.cases else self.cases
        write_bytes(folder / CASES, cases.to_csv(index=False, lineterminator="\n").encode())
        write_json(folder / FACTS, self.facts.model_dump())

    @classmethod
    def load(cls, folder: Path) -> Self:
        cases = pd.read_csv(folder / CASES, dtype=str, na_filter=False)
        for column in cases.columns.intersection(FLOATS):
            cases[column] = cases[column].replace("", "nan").astype(float)
        if "masks" in cases:
            cases["masks"] = cases["masks"].map(json.loads)
        return cls(cases, Facts(**read_json(folder / FACTS)))

    @classmethod
    def load_folds(cls, folder: Path) -> list[Self]:
        """The cohort that each of a model's networks is trained on: one for each fold, or just the one."""
        cohort = cls.load(folder)
        return [cls.load(fold_folder(folder, fold)) for fold in range(cohort.facts.folds or 0)] or [cohort]

    def part(self, name: str) -> pd.DataFrame:
        return self.cases[self.cases["part"] == name].reset_index(drop=True)


def stored_names(bags: pd.Series) -> pd.Series:
    """Each file of features by its folder and name, which are the same wherever the project lies."""
    return bags.map(lambda file: "/".join(Path(file).parts[-2:]))


def fold_folder(folder: Path, fold: int) -> Path:
    return folder / "folds" / str(fold)


def calibrating(cases: pd.DataFrame, facts: Facts) -> pd.DataFrame:
    cases = cases[cases["part"] == facts.calibrates_on]
    return cases[cases["site"].isin(facts.federation)] if facts.federation else cases


def seen_in_training(cases: pd.DataFrame, sites: list[str]) -> pd.DataFrame:
    """The training and validation cases of `sites`, or of all sites. No other case reaches training."""
    cases = cases[cases["part"].isin(["train", "validation"])]
    if sites:
        known = sorted(set(cases["site"]))
        names = {str(place): site for place, site in enumerate(known, 1)} | {site: site for site in known}
        if unknown := [site for site in sites if site not in names]:
            raise CoverslipError(f"sites: {unknown[0]} is not among the training sites ({', '.join(known)})")
        cases = cases[cases["site"].isin([names[site] for site in sites])]
    if cases["part"].nunique() < 2:
        raise CoverslipError(f"sites: {', '.join(sites)} lacks training or validation cases")
    return cases
