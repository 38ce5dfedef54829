"""What a tracking algorithm sees: both cameras' pictures, addressed in the reference image's pixels."""

from __future__ import annotations

from dataclasses import dataclass, field

import cv2
import numpy as np

from rgbt_tracker_ros.geometry import IDENTITY, Box


@dataclass(frozen=True)
class View:
    """One camera's picture. Only the patches that are asked for are converted, so size costs nothing."""

    image: np.ndarray  # (height, width) or (height, width, 3) BGR; uint8, uint16 or finite float32
    from_reference: np.ndarray = field(default_factory=IDENTITY.copy)  # 3x3 affine, into this image
    levels: tuple[float, float] = (0.0, 255.0)  # the pixel values that become 0 and 255
    revision: int = 0  # rises when what was learned from this camera no longer applies
    repeated: bool = False  # the same picture as in the previous frame, as a slow camera gives

    def covers(self, box: Box) -> float:
        """The share of a reference box that this camera sees."""
        return box.mapped(self.from_reference).share_inside(self.image.shape[1::-1])

    def sample(self, region: Box, size: tuple[int, int]) -> np.ndarray:
        """A reference region as an 8-bit patch of this width and height, with the border replicated."""
        step_x, step_y = region.width / size[0], region.height / size[1]
        affine = self.from_reference @ [[step_x, 0, region.x], [0, step_y, region.y], [0, 0, 1]]
        affine = affine[:2]
        # Averaging 2x2 samples holds aliasing down at a cost that does not grow with the region.
        shrinks = abs(affine[0, 0] * affine[1, 1] - affine[0, 1] * affine[1, 0]) > 3
        factor = 2 if shrinks else 1
        affine[:, :2] /= factor
        affine[:, 2] += affine[:, :2].sum(1) / 2 - 0.5  # OpenCV puts pixel centres on whole numbers
        patch = cv2.warpAffine(
            self.image,
            affine,
            (size[0] * factor, size[1] * factor),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        if shrinks:
            patch = cv2.resize(patch, size, interpolation=cv2.INTER_AREA)
        low, high = self.levels
        if patch.dtype == np.uint8 and (low, high) == (0, 255):
            return patch
        gain = 255 / (high - low)
        return cv2.addWeighted(patch, gain, patch, 0, -low * gain, dtype=cv2.CV_8U)

    def grey(self, region: Box, size: tuple[int, int]) -> np.ndarray:
        return to_grey(self.sample(region, size))


def to_grey(patch: np.ndarray) -> np.ndarray:
    return patch if patch.ndim == 2 else cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY)


@dataclass(frozen=True)
class Frame:
    """One instant. A camera that is absent, blank or frozen has no view."""

    visible: View | None
    thermal: View | None  # always one channel
    size: tuple[int, int]  # the reference image's width and height
    stamp: float  # seconds; never falls within a track

    @property
    def views(self) -> tuple[View | None, View | None]:
        return self.visible, self.thermal
