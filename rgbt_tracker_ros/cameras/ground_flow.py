"""The last fraction of a pixel of the camera's motion, which tells a slow pan from a slow walker.

A fit to a few points takes in whatever moves by less than its tolerance. Here every block of the picture
votes with its Lucas-Kanade equations, and reweighting finds the shift that most of them share.
"""

from __future__ import annotations

import math

import numpy as np

from rgbt_tracker_ros.core.compiled import compiled

BLOCK = 8  # pixels along a side
NOISE = 80.0  # the sum of squared gradients at which a block has half a vote
SPREAD = 0.07  # pixels by which the blocks of one surface disagree
ROUNDS = 10  # of reweighting
LEVEL = 0.95  # the share of a roll's or a zoom's votes that a plain shift needs to be preferred

Turn = tuple[float, float, float, float]  # by rows: a map's linear part, less the identity


@compiled
def refined(earlier: np.ndarray, now: np.ndarray, motion: np.ndarray, width: int, height: int) -> np.ndarray:
    """A better 3x3 map between two images of this size, from their thumbnails and a rough map."""
    (a, b, right), (c, d, down) = motion[0], motion[1]
    across, high = width / now.shape[1], height / now.shape[0]  # the image's pixels in one of a thumbnail
    # The flow at the centre, and how it grows from there, in a thumbnail's pixels.
    right, down = right + ((a - 1) * width + b * height) / 2, down + (c * width + (d - 1) * height) / 2
    turn = a - 1, b * high / across, c * across / high, d - 1
    blocks = _equations(earlier, now, turn, right / across, down / high)
    votes, more_right, more_down = _vote(blocks, turn, 0.0)
    # Walkers above still ground look like a slight roll, so the picture may agree better without any.
    level_votes, level_right, level_down = _vote(blocks, turn, 1.0)
    if level_votes > LEVEL * votes:
        a, b, c, d, more_right, more_down = 1.0, 0.0, 0.0, 1.0, level_right, level_down
    right += more_right * across - ((a - 1) * width + b * height) / 2
    down += more_down * high - (c * width + (d - 1) * height) / 2
    return np.array(((a, b, right), (c, d, down), (0.0, 0.0, 1.0)))


@compiled
def _equations(earlier: np.ndarray, now: np.ndarray, turn: Turn, right: float, down: float) -> np.ndarray:
    """For each block: x and y from the centre, then the sums xx, xy, yy, xt and yt of what flow is left."""
    height, width = now.shape
    rows, columns = (height - 2) // BLOCK, (width - 2) // BLOCK
    blocks = np.zeros((rows * columns, 7))
    for index, block in enumerate(blocks):
        top = (height - rows * BLOCK) // 2 + index // columns * BLOCK
        left = (width - columns * BLOCK) // 2 + index % columns * BLOCK
        x, y = left + (BLOCK - width) / 2, top + (BLOCK - height) / 2
        u, v = right + turn[0] * x + turn[1] * y, down + turn[2] * x + turn[3] * y
        whole_u, whole_v = math.floor(u), math.floor(v)
        if not (0 <= left + whole_u < width - BLOCK and 0 <= top + whole_v < height - BLOCK):
            continue
        u, v = u - whole_u, v - whole_v
        xx = xy = yy = xt = yt = 0.0
        for row in range(top, top + BLOCK):
            # Every other pixel will do, and slices spare Numba its checks for a negative index.
            first = left + row % 2
            above, here = earlier[row - 1, first:], earlier[row, first - 1 :]
            below, upper = earlier[row + 1, first:], now[row + whole_v, first + whole_u :]
            lower = now[row + whole_v + 1, first + whole_u :]
            for j in range(0, BLOCK, 2):
                moved = (1 - v) * ((1 - u) * upper[j] + u * upper[j + 1])
                moved += v * ((1 - u) * lower[j] + u * lower[j + 1])
                dx, dy = 0.5 * here[j + 2] - 0.5 * here[j], 0.5 * below[j] - 0.5 * above[j]
                dt = here[j + 1] - moved
                xx, xy, yy, xt, yt = xx + dx * dx, xy + dx * dy, yy + dy * dy, xt + dx * dt, yt + dy * dt
        block[0], block[1], block[2], block[3], block[4], block[5], block[6] = x, y, xx, xy, yy, xt, yt
    return blocks


@compiled
def _vote(blocks: np.ndarray, turn: Turn, undone: float) -> tuple[float, float, float]:
    """The votes for the best shift, and that shift, with this share of the turn undone."""
    votes = right = down = 0.0
    for _ in range(ROUNDS):
        votes = sum_xx = sum_xy = sum_yy = sum_x = sum_y = 0.0
        for x, y, xx, xy, yy, xt, yt in blocks:
            u, v = right - undone * (turn[0] * x + turn[1] * y), down - undone * (turn[2] * x + turn[3] * y)
            miss_x, miss_y, contrast = xt - xx * u - xy * v, yt - xy * u - yy * v, xx + yy + 1
            allowed = (SPREAD * contrast) ** 2
            agreement = allowed / (allowed + miss_x**2 + miss_y**2)
            # What a camera follows is in the middle of its picture, and the ground is around it.
            vote = (x * x + y * y) * agreement / (contrast + NOISE)
            votes, weight = votes + vote * contrast, vote * agreement
            sum_xx, sum_xy, sum_yy = sum_xx + weight * xx, sum_xy + weight * xy, sum_yy + weight * yy
            sum_x, sum_y = sum_x + weight * miss_x, sum_y + weight * miss_y
        determinant = sum_xx * sum_yy - sum_xy**2 + 1
        right += (sum_yy * sum_x - sum_xy * sum_y) / determinant
        down += (sum_xx * sum_y - sum_xy * sum_x) / determinant
    return votes, right, down
