"""Histograms of 8-bit images: 8 levels for each of three channels, or 2 ** `grey_bits` for one."""

from __future__ import annotations

import numpy as np

from rgbt_tracker_ros.core.compiled import compiled


@compiled
def histogram(image: np.ndarray, grey_bits: int, left: int, top: int, width: int, height: int) -> np.ndarray:
    """Each bin's share of a rectangle. What lies outside the image is in no bin."""
    pixels, columns = image.reshape(len(image), -1), image.shape[1]
    in_colour = pixels.shape[1] > columns
    counts = np.zeros(512 if in_colour else 1 << grey_bits, np.uint32)
    for row in range(max(top, 0), min(top + height, len(image))):
        for column in range(max(left, 0), min(left + width, columns)):
            counts[_bin(pixels, row, column, in_colour, grey_bits)] += 1
    shares = np.empty(len(counts), np.float32)
    for i in range(len(counts)):
        shares[i] = np.float32(counts[i]) / np.float32(width * height)
    return shares


@compiled
def back_projection(image: np.ndarray, grey_bits: int, values: np.ndarray) -> np.ndarray:
    """The value of each pixel's bin."""
    pixels, columns = image.reshape(len(image), -1), image.shape[1]
    in_colour, projected = pixels.shape[1] > columns, np.empty((len(image), columns), np.float32)
    for row in range(len(image)):
        for column in range(columns):
            projected[row, column] = values[_bin(pixels, row, column, in_colour, grey_bits)]
    return projected


@compiled
def _bin(pixels: np.ndarray, row: int, column: int, in_colour: bool, grey_bits: int) -> np.uint32:
    if not in_colour:
        return np.uint32(pixels[row, column] >> 8 - grey_bits)
    blue, green, red = pixels[row, 3 * column], pixels[row, 3 * column + 1], pixels[row, 3 * column + 2]
    return np.uint32((blue >> 5) * 64 + (green >> 5) * 8 + (red >> 5))
