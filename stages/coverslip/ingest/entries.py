"""What every layout is read into."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from coverslip.config.ingest import IngestSettings
from coverslip.ingest.contents import Contents


@dataclass
class Entry:
    """A case as its layout lists it. The paths may lack a suffix, and may not exist."""

    image: Path
    origin: str = ""  # the table and row that list it
    masks: list[Path] = field(default_factory=list)
    label: str = ""
    patient: str = ""
    site: str = ""
    split: str = ""
    extra: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    name: str = ""  # this and the rest are set once the files have been looked for
    inner_name: str = ""  # the path within the layout, which no renaming of the folders around it changes
    source: str = ""
    found: bool = False


@dataclass
class Listing:
    layout: str
    entries: list[Entry]
    unit: str = "patient"  # what the entries' `patient` stands for, in plain words; empty where there is none
    image_folders: list[Path] | None = None  # where every file must belong to an entry; None for anywhere
    classes: list[str] | None = None  # where the layout fixes them
    public: bool = False  # a published dataset, whose lack of patients no user can mend
    states_split: bool = False  # so that folders called train and test say nothing more
    top: Path = Path()


Layout = Callable[[Path, IngestSettings], Listing | None]  # None where the folder has another layout


@dataclass
class Case:
    """An entry whose files have been read."""

    entry: Entry
    contents: Contents
    group: int = 0  # shared with its near-duplicates

    @property
    def patient(self) -> str:
        return within(self.entry.source, self.entry.patient or self.entry.inner_name)


def within(source: str, name: str) -> str:
    return f"{source}/{name}" if source else name
