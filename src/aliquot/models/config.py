"""Finding and reading a preprocessor config, in a folder or on the Hugging Face Hub."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any

from aliquot.errors import ArgumentTypeError, ArgumentValueError, FileError
from aliquot.models.families import takes_videos

_OWN_FILE = "preprocessor_config.json"
_VIDEO_FILE = "video_preprocessor_config.json"
_SHARED_FILE = "processor_config.json"
"""A model that also takes text may keep its image and video settings in here."""
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")

Finder = Callable[[str], Path | None]
"""From the name of one of a model's files to where it lies, if the model has it."""


def load_config(
    name_or_folder: object, subfolder: str | None, hub: Mapping[str, Any], changes: Mapping[str, Any]
) -> dict[str, Any]:
    """The config of the model's images. That of its videos, if we take them, is its entry `video_processor`.

    `hub` has keywords of `hf_hub_download`. `changes` are the caller's settings, which may name the family.
    """
    if not isinstance(name_or_folder, str | os.PathLike):
        raise ArgumentTypeError(f"name_or_folder: got {type(name_or_folder).__name__}, expected a name or a path")
    name = os.fspath(name_or_folder)
    if os.path.exists(name):
        if (revision := hub["revision"]) is not None:
            raise ArgumentValueError(f"revision: got {revision!r}, but {name} is on disk and has none; leave it out")
        path = Path(name, subfolder or "") if os.path.isdir(name) else Path(name)
        if not path.exists():
            raise FileError(f"{path}: no such folder")
        find = _in_folder(path if path.is_dir() else path.parent)
        config = _find_config(find, str(path)) if path.is_dir() else _read_json(path)
    elif isinstance(name_or_folder, str) and _HUB_NAME.fullmatch(name) and not name.lower().endswith(".json"):
        find = _on_hub(name, subfolder or None, hub)
        config = _find_config(find, name)
    else:
        raise FileError(f"{name}: no such folder or file")
    video, config = config.get("video_processor"), config.get("image_processor", config)
    if not isinstance(config, dict):
        raise FileError(f"{name}: got {config!r} for image_processor, expected a JSON object")
    names_class = config.get("image_processor_type") or config.get("feature_extractor_type")
    if not names_class and (model := find("config.json")):
        config["model_type"] = _read_json(model).get("model_type")
    if takes_videos({**config, **changes}):
        video = _find_video_config(find) if video is None and not os.path.isfile(name) else video
        config["video_processor"] = video
    return config


def _find_video_config(find: Finder) -> Any:
    if (shared := find(_SHARED_FILE)) and (video := _read_json(shared).get("video_processor")) is not None:
        return video
    return _read_json(own) if (own := find(_VIDEO_FILE)) else None


def _find_config(find: Finder, name: str) -> dict[str, Any]:
    if (shared := find(_SHARED_FILE)) and "image_processor" in (config := _read_json(shared)):
        return config
    if own := find(_OWN_FILE):
        return _read_json(own)
    if (model := find("config.json")) and "pretrained_cfg" in (config := _read_json(model)):  # It is one of timm's.
        return config
    raise FileError(f"{name}: it has no {_OWN_FILE}")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        config = json.loads(path.read_bytes())  # Given bytes, it finds the encoding and skips a BOM.
    except (OSError, ValueError, RecursionError) as error:
        raise FileError(f"{path}: cannot be read as JSON: {error}") from error
    if not isinstance(config, dict):
        raise FileError(f"{path}: got a JSON {type(config).__name__}, expected an object")
    return config


def _in_folder(folder: Path) -> Finder:
    return lambda file: folder / file if (folder / file).is_file() else None


def _on_hub(name: str, subfolder: str | None, hub: Mapping[str, Any]) -> Finder:
    try:
        from huggingface_hub import _CACHED_NO_EXIST, errors, hf_hub_download, try_to_load_from_cache
    except ImportError:
        raise FileError(
            f"{name}: no such folder; to fetch it from the Hugging Face Hub, pip install 'aliquot[hub]'"
        ) from None

    unanswered: list[Exception] = []

    def is_known_absent(file: str) -> bool:
        path = f"{subfolder}/{file}" if subfolder else file
        return try_to_load_from_cache(name, path, hub["cache_dir"], hub["revision"]) is _CACHED_NO_EXIST

    def find(file: str) -> Path | None:
        options = {**hub, "local_files_only": hub["local_files_only"] or bool(unanswered)}
        try:
            return Path(hf_hub_download(name, file, subfolder=subfolder, **options))
        except errors.LocalEntryNotFoundError as error:  # The Hub did not say, and the cache does not have it.
            status = (
                error.__cause__.response.status_code if isinstance(error.__cause__, errors.HfHubHTTPError) else None
            )
            if status == HTTPStatus.NOT_FOUND or is_known_absent(file):  # A mirror's 404 lacks the Hub's own headers.
                return None
            if status is not None:
                raise FileError(f"{name}: the Hugging Face Hub failed to give {file}: {error.__cause__}") from error
            # Offline, a file that the model lacks looks like one that was never fetched. The cache alone then answers.
            unanswered.append(error)
            if file != _OWN_FILE:
                return None
            failure = unanswered[0]
        except errors.EntryNotFoundError:
            return None
        except Exception as error:  # Its classes differ between versions, as does the HTTP library under it.
            failure = error
        raise FileError(f"{name}: no such folder, and the Hugging Face Hub gave no {file}: {failure}") from failure

    return find
