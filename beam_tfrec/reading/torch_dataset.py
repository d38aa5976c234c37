"""`TorchDataset`: a dataset as PyTorch and torchvision take it, without TensorFlow."""

from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

try:
    import torch
    from torch.utils.data import Dataset, default_collate
    from torchvision import tv_tensors
    from torchvision.transforms.v2 import functional
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        "beam_tfrec.TorchDataset needs PyTorch: pip install torch torchvision. "
        "beam_tfrec.Records reads without it."
    ) from None

from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.features.boxes import OF_OBJECTS
from beam_tfrec.features.feature import Tensors
from beam_tfrec.findings import Rejection
from beam_tfrec.manifest import Key
from beam_tfrec.reading import torch_view
from beam_tfrec.reading.arguments import require
from beam_tfrec.reading.catalog import Path, Splits
from beam_tfrec.reading.fitting import Fit
from beam_tfrec.reading.recipe import Recipe, Trace, dataset_at
from beam_tfrec.reading.records import StoredValues

_OF_OBJECTS = "boxes", "labels", "masks", "keypoints", "visibility"


def _stacks(key: Key) -> bool:
    """Whether every record has numbers of one shape there."""
    shape = key.shape if key.dtype else [key.length] if key.is_list else []
    is_text = key.dtype == "string" if key.dtype else key.type == "bytes"
    return not (is_text or key.optional or None in (shape or ()))


def _apart(joined: torch.Tensor, like: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    places = joined.split([x.numel() for x in like])
    return [place.view(x.shape) for place, x in zip(places, like, strict=True)]


def _joined(tensors: Sequence[torch.Tensor], dtype: torch.dtype) -> torch.Tensor:
    """All their values in a row. A worker pays for each tensor that it sends, and for each copy."""
    zeros = torch.zeros((), dtype=dtype).expand(sum(map(torch.numel, tensors)))
    [joined] = default_collate([zeros])  # in a worker, it lies in shared memory from the start
    for place, tensor in zip(_apart(joined, tensors), tensors, strict=True):
        place.copy_(tensor.as_subclass(torch.Tensor))
    return joined


def _as_floats(images: Sequence[torch.Tensor]) -> torch.Tensor:
    if images[0].dtype != torch.uint8:
        return _joined(images, images[0].dtype)
    return _joined(images, torch.float32).div_(255)


def _sharing_memory(targets: list[Tensors]) -> list[Tensors]:
    for key in filter(targets[0].__contains__, _OF_OBJECTS):
        own = [target[key] for target in targets]
        for target, view in zip(targets, _apart(_joined(own, own[0].dtype), own), strict=True):
            target[key] = view
    return targets


def _with_visibility(points: tv_tensors.KeyPoints, visibility: torch.Tensor) -> torch.Tensor:
    """Rows of x, y and visibility. A point that is not labelled, or was cropped away, is zeros."""
    # A flip moves a point from x to width - 1 - x.
    inside = (points > -1) & (points <= torch.tensor(points.canvas_size[::-1]))
    rows = torch.cat([points, visibility[..., None]], dim=-1)
    return rows * (inside.all(dim=-1) & (visibility > 0))[..., None]


class TorchDataset(Dataset):
    """Decoded `(image, target)` pairs in torchvision's types, or a table's rows.

    An image is uint8 `[channels, height, width]`. Give a `DataLoader` `collate_fn=dataset.collate`
    for batches as models take them. `class_names` has the name of each label.

    Args:
        path: An output folder, local or remote.
        split: A name, or several to read as one. By default the only split, or else `train`.
        transform: Called with the image and the target where that has boxes or a mask, and
            else with the input alone.
        image_size: A side, or `(height, width)`. Much quicker than resizing in `transform`.
        fit: `stretch` to that size, or keep the aspect ratio and `crop` or `pad`, centred.
        shorter_side: Scale to this shorter side, then crop `image_size` from the centre.
            Given `(low, high)`, the side and the crop are random.
        channels: 1 or 3. By default 1 if every image is grey.
        masks: Whether a detection target has `masks`. By default, if the dataset has them.
        crowds: Give COCO's crowd regions as objects. By default, if `keys` asks which they are.
        keys: Stored features to add to the target. Of a table, the only ones to read.
        label: The target column. `keys` are then inputs.
    """

    def __init__(
        self,
        path: Path,
        split: Splits = None,
        transform: Callable[..., Any] | None = None,
        *,
        image_size: int | tuple[int, int] | None = None,
        fit: Fit | None = None,
        shorter_side: int | tuple[int, int] | None = None,
        channels: int | None = None,
        masks: bool | None = None,
        crowds: bool | None = None,
        keys: Sequence[str] = (),
        label: str | None = None,
    ) -> None:
        require(transform is None or callable(transform), "transform", transform, "a function")
        catalog = dataset_at(path, "TorchDataset")
        shaping: dict[str, Any] = {
            "image_size": image_size,
            "fit": fit,
            "shorter_side": shorter_side,
        }
        shaping |= {"channels": channels, "masks": masks, "crowds": crowds}
        shaping["box_units"] = "pixels" if catalog.task == "detection" else None
        self._recipe = recipe = Recipe(catalog, shaping, keys, label)
        self.trace = Trace(recipe, catalog.split_names(split), in_order=True)
        self._stored = StoredValues(catalog, self.trace.splits, recipe.stored_features())
        self._has_geometry = catalog.task in ("detection", "segmentation") and label is None
        self.transform = transform
        self.class_names = recipe.class_names()

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, position: SupportsIndex) -> Any:
        recipe, sample = self._recipe, self._sample(position)
        if recipe.is_table and recipe.label is None:
            return self.transform(sample) if self.transform else sample
        inputs, target = recipe.pair(sample)
        if not self.transform:
            return inputs, target
        if self._has_geometry:
            return self.transform(inputs, target)
        return self.transform(inputs), target

    def collate(self, samples: Sequence[Any]) -> Any:
        """A batch as models take it, with uint8 images as floats from 0 to 1.

        For detection, a list of images and a list of targets. Otherwise stacked tensors, and a
        list for text and for each column whose values may differ in shape or be absent.
        """
        recipe = self._recipe
        if recipe.is_table and recipe.label is None:
            return self._stacked(samples, "")
        inputs, targets = zip(*samples, strict=True)
        if self._has_geometry and recipe.catalog.task == "detection":
            kept = list(map(self._for_detector, targets))
            return _apart(_as_floats(inputs), inputs), _sharing_memory(kept)
        own = "mask" if self._has_geometry else ""
        given = self._stacked(inputs, "" if recipe.is_table else "image")
        return given, self._stacked(targets, recipe.label or own)

    def _sample(self, position: SupportsIndex) -> Tensors:
        recipe, stored = self._recipe, self._stored[position]
        if recipe.label is not None and stored[recipe.label] is None:
            raise DatasetError(f"label={recipe.label!r}: sample {position} has no value there.")
        if recipe.is_table:
            return {key: torch_view.as_torch(value) for key, value in stored.items()}
        try:
            return torch_view.decode(recipe, stored)
        except Rejection as rejection:
            raise DatasetError(
                f"{recipe.catalog.path}, sample {position}: {rejection.detail}. "
                "beam-tfrec verify names the file."
            ) from None

    def _stacked(self, values: Sequence[Any], key: str) -> Any:
        if isinstance(values[0], dict):
            return {key: self._stacked([x[key] for x in values], key) for key in values[0]}
        is_stored = key in (*self._recipe.keys, self._recipe.label)
        if is_stored and not _stacks(self._recipe.catalog.features[key]):
            return list(values)
        if is_stored or key not in ("image", "mask"):
            return default_collate(list(values))
        if len({x.shape for x in values}) > 1:
            raise UsageError("The images differ in size, so a batch of them needs an image_size.")
        if key == "image":
            return _as_floats(values).view(len(values), *values[0].shape)
        return default_collate([mask.long().as_subclass(torch.Tensor) for mask in values])

    def _for_detector(self, target: Tensors) -> Tensors:
        """Without the objects that a transform left no area: detectors refuse those."""
        boxes, stored_key = target["boxes"], self._recipe.catalog.stored_key
        own = (stored_key(key) for key in self._recipe.extras if key.startswith(OF_OBJECTS))
        objects = {key: target[key] for key in (*_OF_OBJECTS, *own) if key in target}
        if uneven := [key for key, values in objects.items() if len(values) != len(boxes)]:
            raise UsageError(
                f"The transform dropped boxes, and not their {' and '.join(uneven)}. "
                "Leave SanitizeBoundingBoxes out: collate drops empty boxes with all their values."
            )
        if "visibility" in objects:
            objects["keypoints"] = _with_visibility(objects["keypoints"], objects["visibility"])
        corners = functional.convert_bounding_box_format(boxes, new_format="XYXY")
        kept = (corners[:, 2:] > corners[:, :2]).all(dim=1).nonzero()[:, 0]
        return target | {
            key: [values[n] for n in kept] if isinstance(values, list) else values[kept]
            for key, values in objects.items()
        }
