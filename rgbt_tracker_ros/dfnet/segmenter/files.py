"""Where SAM 2.1's weights are. Tracking never uses the network."""

from __future__ import annotations

from pathlib import Path

from rgbt_tracker_ros.core.files import writing

MODEL = "facebook/sam2.1-hiera-tiny"
WEIGHTS = "model.safetensors"
FILES = ["config.json", WEIGHTS]  # neither can hold code


def fetch(folder: Path | None = None) -> Path:
    """Download them into this folder, or else into the hub's cache."""
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise ValueError(f"{error}; install this package's [all] extra") from error
    if folder:
        with writing(folder := folder.expanduser()):
            folder.mkdir(parents=True, exist_ok=True)
    try:
        found = Path(snapshot_download(MODEL, allow_patterns=FILES, local_dir=folder))
        return find(str(found))  # without a network, the client gives back whatever is there
    except Exception as error:  # the hub's client passes on those of its HTTP library
        raise OSError(
            f"cannot fetch {MODEL}: {error}; on a computer that is online, run "
            "`rgbt-tracker fetch --output FOLDER`, copy the folder here and set segmenter_weights to it"
        ) from error


def find(folder: str) -> Path:
    """This folder, or with none the hub's cache. A FileNotFoundError gives the remedy."""
    if not folder:
        from huggingface_hub import try_to_load_from_cache

        found = [try_to_load_from_cache(MODEL, name) for name in FILES]
        if not all(isinstance(path, str) for path in found):
            raise FileNotFoundError("its weights have not been downloaded; run `rgbt-tracker fetch`")
        return Path(str(found[0])).parent
    path = Path(folder).expanduser()
    if missing := [name for name in FILES if not (path / name).is_file()]:
        raise FileNotFoundError(f"{path} has no {missing[0]}; run `rgbt-tracker fetch --output {path}`")
    return path
