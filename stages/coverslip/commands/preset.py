"""`coverslip preset`: lay a whole recipe into params.yaml, keeping its comments and what describes your cohort."""

import argparse
import json
from io import BytesIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from coverslip.core.errors import CoverslipError
from coverslip.core.files import write_bytes
from coverslip.core.params import read_params
from coverslip.core.paths import PARAMS
from coverslip.core.settings import merged

PRESETS = Path("presets")
BASE = "laptop"  # the other presets say only how they differ from it
SHIPPED = (BASE, "gpu", "published")
YOUR_OWN = ("seed", "device", "processes", "machines")  # of `train`; they are no part of a recipe

Key = tuple[str, ...]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="laptop, gpu, published, or a file of your own in presets/")


def run(arguments: argparse.Namespace) -> None:
    presets = {file.stem: read_params(file) for file in sorted(PRESETS.glob("*.yaml"))}
    if BASE not in presets:
        raise CoverslipError(f"there is no {PRESETS / BASE}.yaml here; run this in a project's folder")
    if arguments.name not in presets:
        raise CoverslipError(f"there is no preset {arguments.name}; choose from {', '.join(presets)}")
    read_params()  # names a syntax error
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 1000
    yaml.representer.add_representer(type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null"))
    params = yaml.load(PARAMS)
    undone = [preset if name in SHIPPED else _training_of(preset, presets[BASE]) for name, preset in presets.items()]
    changes = _apply(params, merged(presets[BASE], presets[arguments.name]), undone)
    yaml.dump(params, text := BytesIO())
    if YAML(typ="safe").load(text.getvalue()) != params:
        raise CoverslipError(f"the layout of {PARAMS} could not be kept, so it is unchanged")
    write_bytes(PARAMS, text.getvalue())
    print(*changes, f"{PARAMS} now holds the {arguments.name} preset.", sep="\n")


def _training_of(preset: dict[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    """What another preset undoes of a user's own. Its data, cohort, alpha and further studies stay."""
    studies = {name: study for name, study in preset.items() if name in base and isinstance(study, dict)}
    return {
        name: {
            "models": study.get("models"),
            "train": {key: value for key, value in (study.get("train") or {}).items() if key not in YOUR_OWN},
        }
        for name, study in studies.items()
    }


def _apply(params: CommentedMap, recipe: dict[str, Any], presets: list[dict[str, Any]], path: Key = ()) -> list[str]:
    """Set what `recipe` sets and drop what only other presets set. A key that no preset knows is the user's."""
    changes = []
    for key in [*params, *(key for key in recipe if key not in params)]:
        name = ".".join((*path, str(key)))
        old = params.get(key)
        if key not in recipe:
            if any(key in preset for preset in presets):
                del params[key]
                changes.append(f"{name}: removed (was {_brief(old)})")
        elif isinstance(old, dict) and isinstance(recipe[key], dict):
            below = [preset[key] for preset in presets if isinstance(preset.get(key), dict)]
            if not params[key]:  # or ruamel writes a broken file once `{}` with a comment has been filled and emptied
                params[key].fa.set_flow_style()
            changes += _apply(params[key], recipe[key], below, (*path, key))
        elif key not in params or old != recipe[key]:
            params[key] = _inline(recipe[key])
            changes.append(f"{name}: {_brief(recipe[key])} (was {_brief(old)})")
    return changes


def _brief(value: Any) -> str:
    return json.dumps(value, default=str).replace('"', "")


def _inline(value: Any) -> Any:
    """On one line, as params.yaml writes its lists and small sections."""
    return YAML().load(json.dumps(value)) if isinstance(value, dict | list) else value
