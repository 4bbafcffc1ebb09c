"""Converts a picture to the model's 96 x 96 frame."""

import numpy as np
from jaxtyping import Float32, Int, UInt8

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.types import FRAME_SIZE

Picture = UInt8[np.ndarray, "height width 3"]
Crop = tuple[slice, slice]
"""Rows, then columns."""

NO_CROP: Crop = (slice(None), slice(None))


def third_person_crop(collection: str) -> Crop:
    return slice(95, 380) if collection == "main_logs" else slice(-285, None), slice(250, -249)


def to_frame(picture: Picture, crop: Crop = NO_CROP) -> Picture:
    """Crops, then resizes bilinearly without anti-aliasing, as OpenCV does by default."""
    cropped = picture[crop]
    if not cropped.size:
        raise MindCraftError(f"{picture.shape[1]} x {picture.shape[0]} pixels is too small for the crop")
    above, below, down = _neighbours(cropped.shape[0])
    left, right, across = _neighbours(cropped.shape[1])

    def resized_rows(rows: Int[np.ndarray, " 96"]) -> Float32[np.ndarray, "96 96 3"]:
        weight = across[:, None]
        return cropped[np.ix_(rows, left)] * (1 - weight) + cropped[np.ix_(rows, right)] * weight

    weight = down[:, None, None]
    return (resized_rows(above) * (1 - weight) + resized_rows(below) * weight + 0.5).astype(np.uint8)


def _neighbours(
    size: int,
) -> tuple[Int[np.ndarray, " 96"], Int[np.ndarray, " 96"], Float32[np.ndarray, " 96"]]:
    """Finds the two input pixels on either side of each output pixel's centre, and the second's weight."""
    centres = np.clip((np.arange(FRAME_SIZE) + 0.5) * size / FRAME_SIZE - 0.5, 0, size - 1)
    before = centres.astype(int)
    return before, np.minimum(before + 1, size - 1), (centres - before).astype(np.float32)
