"""`ImageProcessor`: from a list of images to a model's inputs."""

from __future__ import annotations

import importlib
import itertools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from aliquot.codegen.llvm_targets import resolve_target
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.batch import require_batch_of_its_own
from aliquot.ir.evaluate import Array
from aliquot.models.cautions import across_images, read_across_images
from aliquot.models.config import load_config
from aliquot.models.layouts import Batch, Plan, Whole
from aliquot.models.patches import Patched
from aliquot.models.settings import Settings, for_videos_alone, read_settings, read_video_settings
from aliquot.models.sources import channels_of, list_images, read_image
from aliquot.models.videos import process_videos
from aliquot.models.views import Painter
from aliquot.runtime.arrays import as_array, is_torch_tensor, new_result, to_torch
from aliquot.runtime.torch_breaks import breaks_graphs
from aliquot.target import Target

_CONVERTERS: dict[str | None, Callable[[Any], Any]] = {"np": np.asarray, "pt": to_torch, None: list}
_CHANNELS_FIRST = {None: None, "channels_first": True, "channels_last": False}

_Placed = tuple[Array, Plan]
"""An HWC image, and what becomes of it."""


class ModelInputs(dict[str, Any]):
    """A dict whose items are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no {name!r} among the inputs, which are {', '.join(self)}") from None


class ImageProcessor:
    """Prepares images for a model, with the values of transformers' processor or of timm's transform. It pickles.

    config: What a preprocessor_config.json holds, or the config.json of one of timm's models.
    like: "torchvision" for transformers' default backend, or the version of Pillow for its other one.
    dtype: "float16" or "bfloat16" rounds `pixel_values` to that as it is written.
    settings: Values that override the config's, such as `size=384` or `do_convert_rgb=True`. Those in
        `video_processor={...}` are for videos alone.
    """

    def __init__(self, config: Mapping[str, Any], *, like: str = "pillow", dtype: Any = None, **settings: Any) -> None:
        if not isinstance(config, Mapping):
            raise ArgumentTypeError(
                f"config: got {type(config).__name__}, expected a dict; for a name or a folder, use from_pretrained"
            )
        self._settings = read_settings(config, settings, like, dtype)
        self._painter = Painter(self._settings)
        self._video_settings: Settings | str
        try:
            self._video_settings = read_video_settings(config, settings, dtype)
        except (ArgumentTypeError, ArgumentValueError) as error:
            if for_videos_alone(config, settings):
                raise
            self._video_settings = str(error)  # Images need none, so it is told when a video comes.

    @classmethod
    def from_pretrained(
        cls,
        name_or_folder: str | os.PathLike[str],
        *,
        like: str = "pillow",
        dtype: Any = None,
        revision: str | None = None,
        subfolder: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        local_files_only: bool = False,
        **settings: Any,
    ) -> ImageProcessor:
        """From a model's folder, a config file, or a name on the Hugging Face Hub.

        `revision`, `subfolder`, `token`, `cache_dir` and `local_files_only` are as in transformers.
        """
        hub = {"revision": revision, "token": token, "cache_dir": cache_dir, "local_files_only": local_files_only}
        return cls(load_config(name_or_folder, subfolder, hub, settings), like=like, dtype=dtype, **settings)

    def __repr__(self) -> str:
        steps = self._settings._asdict()
        steps |= vars(steps.pop("layout")) | steps.pop("values")._asdict()
        return f"<ImageProcessor {', '.join(f'{name}={value}' for name, value in steps.items() if value)}>"

    @breaks_graphs
    def __call__(
        self,
        images: Any = None,
        *,
        videos: Any = None,
        video_metadata: Any = None,
        return_tensors: str | None = "np",
        input_data_format: str | None = None,
        out: Any = None,
        **others: object,
    ) -> ModelInputs:
        """`pixel_values`, and whatever else transformers gives this family's models.

        images: An image or several, of any sizes: uint8 arrays or tensors, Pillow images, paths, bytes or binary files.
        videos: For Qwen2-VL and its successors, the frames of a video, or a list of videos.
        video_metadata: For each video, a dict with its `fps`, by which Qwen3-VL samples its frames.
        return_tensors: "np" or "pt". None gives lists of NumPy arrays, which may then differ in shape.
        input_data_format: "channels_first" or "channels_last", for arrays whose shape could be either.
        out: An array or tensor to fill and return as `pixel_values`.
        """
        _check_keywords(return_tensors, input_data_format, out, others)
        is_bfloat16 = self._settings.dtype == "bfloat16"
        if is_bfloat16 and return_tensors != "pt":
            raise ArgumentValueError(f"return_tensors: got {return_tensors!r}, but NumPy has no bfloat16; pass 'pt'")
        channels_first, results = _CHANNELS_FIRST[input_data_format], dict[str, Any]()
        if images is not None or videos is None:
            results |= self._images(images, channels_first, out, as_list=return_tensors is None)
        elif out is not None:
            raise ArgumentValueError("out: got it without images, but it is for their pixel_values; leave it out")
        if videos is not None:
            if isinstance(self._video_settings, str):
                raise ArgumentValueError(self._video_settings)
            results |= process_videos(self._video_settings, videos, video_metadata, channels_first)
        elif video_metadata is not None:
            raise ArgumentValueError("video_metadata: got it without videos; pass them too, or leave it out")
        for name, value in results.items():
            if not isinstance(value, list):
                value = _CONVERTERS[return_tensors](value)
                has_bits = is_bfloat16 and name.startswith("pixel_values")
                results[name] = value.view(sys.modules["torch"].bfloat16) if has_bits else value
        return ModelInputs(results if out is None else results | {"pixel_values": out})

    def _read(self, source: Any, channels_first: bool | None, name: str) -> _Placed:
        image = read_image(source, self._settings, channels_first, name)
        try:
            return image, self._settings.layout.plan(image.shape[0], image.shape[1])
        except ArgumentValueError as error:
            raise ArgumentValueError(f"{name}: {error}") from None

    def _images(self, images: Any, channels_first: bool | None, out: Any, *, as_list: bool) -> dict[str, Any]:
        settings, layout, (sources, samples) = self._settings, self._settings.layout, list_images(images)
        numbers = range(len(sources))

        def read(number: int) -> _Placed:
            return self._read(sources[number], channels_first, f"images[{number}]")

        placed: Callable[[int], _Placed]
        shapes: list[tuple[int, ...]]
        size = layout.fixed_size if isinstance(layout, Whole) else None
        if size is not None and (settings.convert_rgb or settings.values.channels == 3):
            # The batch's shape is known, so each image can be dropped before the next is decoded.
            placed, counts, shapes = read, [1] * len(sources), [(3, *size)] * len(sources)
        else:
            held = read_across_images(read, len(sources))
            size = layout.item_size([plan for _, plan in held])
            placed, counts = held.__getitem__, [plan.items for _, plan in held]
            shapes = [self._item_shape(channels_of(image), size or plan.views[0].window.size) for image, plan in held]
        item = shapes[0] if shapes else self._item_shape(3, size or (0, 0))

        pixels: Any
        if as_list and isinstance(layout, Whole):
            slots = [new_result((1, *each), settings.stored_dtype, "images") for each in shapes]
            pixels, shape = [slot[0] for slot in slots], (len(slots), *item)
        else:
            _require_one_shape(shapes)
            rows = layout.rows(samples)
            totals = [sum(counts[number] for number in row) for row in ([numbers] if rows is None else rows)]
            shape = (*totals, *item) if rows is None else (len(rows), layout.row_length(totals), *item)
            pixels = self._batch(shape, out, sources)
            slots = _share_out([pixels] if rows is None else pixels, [numbers] if rows is None else rows, counts)

        plans: dict[int, Plan] = {}

        def write(number: int) -> None:
            image, plans[number] = placed(number)
            self._painter.paint(image, plans[number], slots[number])

        across_images(write, len(sources))
        return {"pixel_values": pixels, **layout.extras(Batch([plans[number] for number in numbers], samples, shape))}

    def _item_shape(self, channels: int, size: tuple[int, int]) -> tuple[int, ...]:
        if isinstance(layout := self._settings.layout, Patched):
            return (channels * layout.patches.copies * layout.patches.side**2,)
        return channels, *size

    def _batch(self, shape: tuple[int, ...], out: Any, sources: Sequence[object]) -> Array:
        dtype, wanted = self._settings.stored_dtype, self._settings.dtype
        if out is None:
            return new_result(shape, dtype, "images")
        is_bfloat16 = is_torch_tensor(out) and out.dtype == sys.modules["torch"].bfloat16
        if is_bfloat16 and out.requires_grad:
            raise ArgumentTypeError("out: got a tensor that requires gradients; pass out.detach()")
        target = as_array(out.view(sys.modules["torch"].uint16) if is_bfloat16 else out, "out")
        if target.dtype != dtype or is_bfloat16 != (wanted == "bfloat16"):
            got = "bfloat16" if is_bfloat16 else target.dtype
            raise ArgumentTypeError(f"out: got the dtype {got}, expected {wanted or dtype}")
        if target.shape != shape:
            raise ArgumentValueError(f"out: got the shape {target.shape}, expected {shape}")
        require_batch_of_its_own(target, sources)
        return target

    def export(self, path: str | os.PathLike[str], target: str | Target = "native") -> None:
        """Writes `path`.o and `path`.h: a C function from one HWC image of any size to its `pixel_values`."""
        from aliquot.models.export import export_processor

        export_processor(self._settings, path, resolve_target(target))


def _check_keywords(return_tensors: Any, input_data_format: Any, out: object, others: Mapping[str, object]) -> None:
    if others:
        raise ArgumentTypeError(
            f"{', '.join(others)}: a call takes only videos, video_metadata, return_tensors, input_data_format and "
            "out; settings are given when making the processor, and annotations are not supported"
        )
    if return_tensors not in tuple(_CONVERTERS):
        raise ArgumentValueError(f"return_tensors: got {return_tensors!r}, expected 'np', 'pt' or None")
    if input_data_format not in tuple(_CHANNELS_FIRST):
        raise ArgumentValueError(
            f"input_data_format: got {input_data_format!r}, expected 'channels_first', 'channels_last' or None"
        )
    if return_tensors is None and out is not None:
        raise ArgumentValueError("out: got it with return_tensors=None, which asks for a list; leave one of them out")
    if return_tensors == "pt":
        try:
            importlib.import_module("torch")
        except ImportError:
            raise ArgumentValueError("return_tensors: got 'pt', but torch is not installed") from None


def _require_one_shape(shapes: Sequence[tuple[int, ...]]) -> None:
    for number, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise ArgumentValueError(
                f"images[{number}]: its result has the shape {shape} and the first has {shapes[0]}, so they make no "
                "batch; pass return_tensors=None for a list, or make a processor that crops or pads"
            )


def _share_out(batch: Any, rows: Sequence[Sequence[int]], counts: Sequence[int]) -> list[Array]:
    """For each image, its items' part of its row of the batch. What is left of a row is set to zero."""
    slots = []
    for items, row in zip(batch, rows, strict=True):
        ends = list(itertools.accumulate((counts[number] for number in row), initial=0))
        slots += [items[start:stop] for start, stop in itertools.pairwise(ends)]
        if ends[-1] < len(items):
            items[ends[-1] :] = 0
    return slots
