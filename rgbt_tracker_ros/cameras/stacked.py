"""Frames that hold a picture above its temperatures, as an InfiRay P2 Pro or a Topdon TC001 sends them.

Such a camera calls its frame YUYV. One half is a grey picture, and each pixel of the other is a 16-bit
temperature, so its high byte lies where the colour should be.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

NEUTRAL = 128  # the colour byte of a grey pixel
MAX_EXTRA_ROWS = 16  # of telemetry, which some models add
MAX_COLUMNS = 640  # of such a camera
P2_PRO = (384, 256)  # rows and columns


def unstacked(image: np.ndarray) -> np.ndarray:
    """The useful half of a stacked frame, in whatever form a driver or a file left it. Others pass."""
    height = _half_height(*image.shape[:2])
    if not height:
        return image
    if image.ndim == 2 and image.dtype == np.uint16:
        temperatures = temperature_half(np.ascontiguousarray(image).view(np.uint8).reshape(*image.shape, 2))
        return image if temperatures is None else temperatures
    if image.dtype != np.uint8:
        return image
    # A conversion to colour or grey has ruined the temperatures, so the picture is what is left.
    top, bottom = image[:height], image[-height:]
    if image.ndim == 3:
        for picture, other in ((top, bottom), (bottom, top)):
            if (
                _is_green(other)
                and not _is_green(picture)
                and (_is_grey(picture) or image.shape[:2] == P2_PRO)
            ):
                return picture
    elif image.shape == P2_PRO:
        before, seam = np.abs(np.diff(image[height - 2 : height + 1].astype(int), axis=0)).mean(axis=1)
        if seam > 3 * before + 10:
            return top
    return image


def temperature_half(frame: np.ndarray) -> np.ndarray | None:
    """The temperatures in a frame of two bytes a pixel; None if it is not stacked."""
    height = _half_height(*frame.shape[:2])
    if not height:
        return None
    high = frame[..., 1].astype(np.int16)
    # Read as colour, the high bytes of neighbours are U and V, which no real scene keeps equal.
    plausible = (high > 0) & (np.abs(high - NEUTRAL) > 2)
    warm = (plausible[:, :-1] & (np.abs(np.diff(high)) <= 2)).mean(axis=1)
    shares = np.convolve(warm, np.ones(height) / height, "valid")
    start = int(shares.argmax())
    picture = slice(None, height) if start >= height else slice(-height, None)
    plain = (high[picture] == NEUTRAL).mean() > 0.9
    in_palette = frame.shape[:2] == P2_PRO and warm[picture].mean() < 0.5
    if shares[start] < 0.8 or not (plain or in_palette):
        return None
    return np.ascontiguousarray(frame[start : start + height]).view("<u2")[..., 0]


@lru_cache
def _half_height(rows: int, columns: int) -> int:
    """The rows of a 4:3 or 5:4 sensor, if an image has room for just two such pictures; otherwise 0."""
    if columns > MAX_COLUMNS:
        return 0
    heights = (columns * 4 // 5, columns * 3 // 4)
    exact = [height for height in heights if rows == 2 * height]
    return next(iter(exact or [h for h in heights[::-1] if 0 < rows - 2 * h <= MAX_EXTRA_ROWS]), 0)


def _is_grey(half: np.ndarray) -> bool:
    return bool((np.ptp(half[::8, ::8, :3], axis=2) < 12).mean() > 0.9)


def _is_green(half: np.ndarray) -> bool:
    blue, green, red = half[::8, ::8, :3].astype(int).transpose(2, 0, 1)
    return bool((green - np.maximum(blue, red) > 20).mean() > 0.9)
