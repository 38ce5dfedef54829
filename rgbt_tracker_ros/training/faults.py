"""What goes wrong with one camera. Without it, the kernel mix would have nothing to follow."""

from __future__ import annotations

import cv2
import numpy as np

FAULTS = ("dark", "fog", "noise", "washed out", "blur")


def smooth_noise(rng: np.random.Generator, side: int, grain: int, channels: int = 1) -> np.ndarray:
    """A (side, side, channels) field of about unit deviation, with `grain` bumps a side."""
    coarse = rng.standard_normal((grain, grain, channels), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC).reshape(side, side, channels)


def degrade(rng: np.random.Generator, image: np.ndarray, fault: str, severity: float) -> np.ndarray:
    """A (h, w, channels) 8-bit image with this fault, whose severity runs from 0 to 1."""
    height, width = image.shape[:2]
    pixels: np.ndarray = image.astype(np.float32)
    noise = 1.0
    if fault == "dark":
        pixels, noise = pixels * 0.06**severity, 1 + 3 * severity
    elif fault == "fog":
        thickness = np.exp(0.35 * smooth_noise(rng, max(height, width), 4)[:height, :width])
        clear = np.exp(-2.5 * severity * thickness)
        pixels, noise = pixels * clear + rng.uniform(130, 220) * (1 - clear), 2
    elif fault == "noise":
        noise = 45 * severity
    elif fault == "washed out":  # glare, or a thermal scene of one temperature
        pixels = np.minimum(pixels * (1 + 3 * severity) + 60 * severity, 250) * (1 - 0.7 * severity)
        noise = 2
    else:
        pixels = cv2.GaussianBlur(pixels, (0, 0), 0.1 + 3 * severity).reshape(image.shape)
    return (
        (pixels + noise * rng.standard_normal((height, width, 1), np.float32)).clip(0, 255).astype(np.uint8)
    )


def made_up_thermal(rng: np.random.Generator, visible: np.ndarray) -> np.ndarray:
    """The paper's stand-in for a thermal image: the grey one, blurred and blended with 1% of noise."""
    grey = cv2.blur(visible.mean(2), (5, 5))
    return (0.99 * grey + 0.01 * rng.uniform(0, 255, grey.shape)).astype(np.uint8)[..., None]
