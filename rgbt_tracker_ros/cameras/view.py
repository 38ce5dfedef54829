"""What a tracking algorithm sees: both cameras' pictures, addressed in the reference image's pixels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import grey, warped
from rgbt_tracker_ros.core.geometry import IDENTITY, Box, chained, rotation

MAX_STEP = 14  # pixels between samples; beyond it aliasing is held down by averaging 2x2 of them
MIN_COVER = 0.3  # of what the other camera sees of a box, for a camera with a narrower view to count


class View(NamedTuple):
    """One camera's picture. Only the patches that are asked for are converted, so size costs nothing."""

    image: np.ndarray  # (height, width) or (height, width, 3) BGR; uint8, uint16 or finite float32
    from_reference: np.ndarray = IDENTITY  # 3x3 affine, into this image
    levels: tuple[float, float] = (0.0, 255.0)  # the pixel values that become 0 and 255
    revision: int = 0  # rises when what was learned from this camera no longer applies
    repeated: bool = False  # the same picture as in the previous frame, as a slow camera gives
    palette: int = 0  # rises when its tones change so that nothing learned from them applies
    difference: float = math.nan  # from the previous picture: the mean, over its own standard deviation
    grid: np.ndarray | None = None  # a few thousand pixels that stand for the whole picture

    def in_image(self, box: Box) -> Box:
        """A reference box in this camera's own pixels."""
        return box.mapped(self.from_reference)

    def covers(self, box: Box) -> float:
        """The share of a reference box that this camera sees."""
        return self.in_image(box).share_inside(self.image.shape[1::-1])

    def sample(self, region: Box, size: tuple[int, int], angle: float = 0.0) -> np.ndarray:
        """A reference region, turned about its centre, as an 8-bit patch with the border replicated."""
        step_x, step_y = region.width / size[0], region.height / size[1]
        (a, b, _), (c, d, _), _ = self.from_reference.tolist()
        factor = 2 if abs(a * d - b * c) * step_x * step_y > MAX_STEP**2 else 1
        into_reference = np.array([[step_x / factor, 0, region.x], [0, step_y / factor, region.y], [0, 0, 1]])
        into_image = chained(chained(into_reference, rotation(angle, region.position)), self.from_reference)
        patch = warped(self.image, into_image, (size[0] * factor, size[1] * factor))
        if factor > 1:
            patch = cv2.resize(patch, size, interpolation=cv2.INTER_AREA)
        return self._levelled(patch)

    def thumbnail(self, image_size: tuple[int, int], size: tuple[int, int]) -> np.ndarray:
        """The whole reference image, in grey. Resizing is several times quicker than warping."""
        if self.from_reference is not IDENTITY:
            return self.grey(Box(0, 0, *image_size), size)
        return self._levelled(grey(cv2.resize(self.image, size)))

    def _levelled(self, patch: np.ndarray) -> np.ndarray:
        low, high = self.levels
        if patch.dtype == np.uint8 and (low, high) == (0, 255):
            return patch
        gain = 255 / (high - low)
        return cv2.addWeighted(patch, gain, patch, 0, -low * gain, dtype=cv2.CV_8U)

    def grey(self, region: Box, size: tuple[int, int]) -> np.ndarray:
        return grey(self.sample(region, size))


class Frame(NamedTuple):
    """One instant. A camera that is absent, blank or frozen has no view."""

    visible: View | None
    thermal: View | None  # always one channel
    size: tuple[int, int]  # the reference image's width and height
    elapsed: float  # seconds since the previous frame
    # 3x3 maps from the previous frame's reference pixels to this one's:
    motion: np.ndarray = IDENTITY  # by the camera's own motion
    change: np.ndarray = IDENTITY  # by a sudden zoom or a new image size
    # by a new mapping between the cameras, for what is only known in the other camera
    remapping: np.ndarray = IDENTITY
    detections: Sequence[Box] = ()  # what a detector has found, of whatever class and identity
    proposals: Callable[[], Sequence[Box]] = tuple  # what moves or is warm; it costs nothing until called
    mapping_in_doubt: bool = False  # the pictures have failed to bear it out

    def at_rest(self) -> Frame:
        """The same pictures with no past, for a track that starts on them."""
        return self._replace(elapsed=0.0, motion=IDENTITY, change=IDENTITY, remapping=IDENTITY)

    @property
    def views(self) -> tuple[View | None, View | None]:
        return self.visible, self.thermal

    def seeing(self, box: Box) -> dict[int, View]:
        """The views that show this box, by camera: 0 is visible and 1 is thermal."""
        visible, thermal = self.visible, self.thermal
        if not (visible and thermal) or (visible.from_reference is IDENTITY is thermal.from_reference):
            return {camera: view for camera, view in enumerate(self.views) if view}
        covers = visible.covers(box), thermal.covers(box)
        return {c: view for c, view in enumerate((visible, thermal)) if covers[c] >= MIN_COVER * max(covers)}

    def is_stale(self, camera: int) -> bool:
        """Whether this camera repeats its picture while the other has moved on."""
        own, other = self.views[camera], self.views[1 - camera]
        return bool(own and other and own.repeated and not other.repeated)
