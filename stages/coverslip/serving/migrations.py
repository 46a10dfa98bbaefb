"""Model folders of earlier formats, brought up to the present one as they are read."""

from typing import Any

from coverslip.config.conformal import ConformalSettings
from coverslip.core.params import IMPLIED_BY_NAME

Json = dict[str, Any]


def from_format_1(description: Json, calibration: Json, name: str) -> tuple[Json, Json]:
    """Format 1 named the study where format 2 names the task, and had no probe, filter or rule_out.

    Its models were calibrated on tiles chosen by hue, and on deep images that were each scaled by itself.
    Its U-Nets had no stem.
    """
    facts = description["facts"]
    network = description["network"]
    implied = IMPLIED_BY_NAME[facts["task"]]
    limits = implied.get("ingest", {}).get("range")
    target = {"classes": facts.get("classes", []), "range": limits}
    blueprint = network["blueprint"] | {"may_add_stem": False}
    reading = {"white_level": "each", "tiles": facts.get("tiles") and facts["tiles"] | {"tissue": "hue"}}
    migrated = {
        "study": facts["task"],
        "name": name,
        "training": {},
        "title": implied["title"],
        "facts": facts | reading | {"task": implied["task"], "range": limits},
        "networks": [network | {"task": implied["task"], "target": target, "blueprint": blueprint}],
        "seen": {},
    }
    unused = {"rule_out_alpha": ConformalSettings.model_fields["rule_out_alpha"].default, "positive": []}
    return migrated, calibration | unused
