"""Where an encoder's weights lie: in a folder of the user's, or in the hub's cache. Only a missing one is fetched."""

from pathlib import Path

from coverslip.core.errors import CoverslipError
from coverslip.core.files import sha256
from coverslip.core.fingerprints import digest
from coverslip.encoders.known import KNOWN

CONFIG = "config.json"
WEIGHT_FILES = ("*.safetensors", "pytorch_model*.bin")  # the first kind that a model has is used


def weights_folder(name: str) -> Path:
    if name.startswith("local-dir:"):
        return checked_folder(Path(name.removeprefix("local-dir:")))
    repository = name.removeprefix("hf-hub:") if name.startswith("hf-hub:") else _timm_repository(name)
    return _cached(repository) or checked_folder(_downloaded(repository))


def checked_folder(folder: Path) -> Path:
    if not _is_whole(folder):
        raise CoverslipError(f"{folder} must hold an encoder's {CONFIG}, and model.safetensors or pytorch_model.bin")
    return folder


def weights_sha256(folder: Path) -> str:
    """For a single file, what `sha256sum` and the hub's page show."""
    hashes = list(map(sha256, _weight_files(folder)))
    return hashes[0] if len(hashes) == 1 else digest(*hashes)


def _weight_files(folder: Path) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in WEIGHT_FILES)), [])


def _is_whole(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and bool(_weight_files(folder))


def _timm_repository(name: str) -> str:
    import timm  # slow to import

    tagged = name if "." in name else next(iter(timm.list_pretrained(f"{name}.*")), name)
    config = timm.get_pretrained_cfg(name) if timm.is_model_pretrained(tagged) else None
    if not (config and config.hf_hub_id):
        raise CoverslipError(
            f"encoder.name: {name} is no pretrained timm network, and none of {', '.join(KNOWN)}. "
            "A model on the hub is called hf-hub:OWNER/NAME"
        )
    return config.hf_hub_id


def _cached(repository: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(repository, CONFIG)
    return Path(config).parent if isinstance(config, str) and _is_whole(Path(config).parent) else None


def _downloaded(repository: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        for pattern in WEIGHT_FILES:
            folder = Path(snapshot_download(repository, allow_patterns=["*.json", "*.py", pattern]))
            if _is_whole(folder):
                break
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise CoverslipError(
            f"the encoder {repository} cannot be fetched: {cause}\n"
            f"If it is gated, ask for access at https://huggingface.co/{repository}, and once you have it run "
            "`hf auth login` or set HF_TOKEN. Without internet, copy its files to networks/NAME and use "
            "local-dir:networks/NAME; `predict` takes such a folder as --encoder."
        ) from None
    return folder
