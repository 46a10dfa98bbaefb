"""`calibrate` and `audit` on a million rows of six classes, three rows or so to a patient."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from timing import cost

from project import Project

ROWS = 1_000_000


def predictions(seed):
    random = np.random.default_rng(seed)
    probabilities = random.dirichlet(np.full(6, 0.3), ROWS)
    table = pd.DataFrame(probabilities).add_prefix("prob_").round(6)
    patients = seed * ROWS + random.integers(ROWS // 3, size=ROWS)
    return table.assign(label=random.multinomial(1, probabilities).argmax(axis=1), patient=patients)


def measure(scratch):
    known = predictions(1)
    known.to_csv(scratch / "known.csv", index=False)
    known[:2000].to_csv(scratch / "small.csv", index=False)
    known.assign(split=np.where(known["patient"] % 2, "test", "calibration")).to_csv(scratch / "split.csv", index=False)
    predictions(2).to_csv(scratch / "new.csv", index=False)
    commands = {
        "calibrate on 2,000, apply to a million": "calibrate small.csv --apply new.csv",
        "calibrate on a million, apply to a million": "calibrate known.csv --apply new.csv",
        "audit, one method": "audit split.csv --method ordinal",
        "audit, six methods": "audit split.csv",
        "audit, six methods, no test rows": "audit known.csv",
    }
    for work, command in commands.items():
        used = cost(Project(scratch, Path(sys.prefix)), "coverslip", *command.split())
        yield f"{work} ({used.megabytes:.0f} MB)", used.seconds, "10 seconds", 10
