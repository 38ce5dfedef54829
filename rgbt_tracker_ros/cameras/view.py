"""What a tracking algorithm sees: both cameras' pictures, addressed in the reference image's pixels."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from rgbt_tracker_ros.cameras.images import grey, warped
from rgbt_tracker_ros.core.geometry import IDENTITY, Box

MAX_STEP = 14  # pixels between samples; beyond it aliasing is held down by averaging 2x2 of them
MIN_COVER = 0.3  # of what the other camera sees of a box, for a camera with a narrower view to count


@dataclass(frozen=True)
class View:
    """One camera's picture. Only the patches that are asked for are converted, so size costs nothing."""

    image: np.ndarray  # (height, width) or (height, width, 3) BGR; uint8, uint16 or finite float32
    from_reference: np.ndarray = field(default_factory=lambda: IDENTITY)  # 3x3 affine, into this image
    levels: tuple[float, float] = (0.0, 255.0)  # the pixel values that become 0 and 255
    revision: int = 0  # rises when what was learned from this camera no longer applies
    repeated: bool = False  # the same picture as in the previous frame, as a slow camera gives
    grid: np.ndarray | None = None  # a few thousand pixels that stand for the whole picture

    def in_image(self, box: Box) -> Box:
        """A reference box in this camera's own pixels."""
        return box.mapped(self.from_reference)

    def covers(self, box: Box) -> float:
        """The share of a reference box that this camera sees."""
        return self.in_image(box).share_inside(self.image.shape[1::-1])

    def sample(self, region: Box, size: tuple[int, int]) -> np.ndarray:
        """A reference region as an 8-bit patch of this width and height, with the border replicated."""
        step_x, step_y = region.width / size[0], region.height / size[1]
        (a, b, _), (c, d, _), _ = self.from_reference.tolist()
        factor = 2 if abs(a * d - b * c) * step_x * step_y > MAX_STEP**2 else 1
        into_reference = np.array([[step_x / factor, 0, region.x], [0, step_y / factor, region.y], [0, 0, 1]])
        patch = warped(self.image, self.from_reference @ into_reference, (size[0] * factor, size[1] * factor))
        if factor > 1:
            patch = cv2.resize(patch, size, interpolation=cv2.INTER_AREA)
        low, high = self.levels
        if patch.dtype == np.uint8 and (low, high) == (0, 255):
            return patch
        gain = 255 / (high - low)
        return cv2.addWeighted(patch, gain, patch, 0, -low * gain, dtype=cv2.CV_8U)

    def grey(self, region: Box, size: tuple[int, int]) -> np.ndarray:
        return grey(self.sample(region, size))


@dataclass(frozen=True)
class Frame:
    """One instant. A camera that is absent, blank or frozen has no view."""

    visible: View | None
    thermal: View | None  # always one channel
    size: tuple[int, int]  # the reference image's width and height
    elapsed: float  # seconds since the previous frame
    # 3x3 maps from the previous frame's reference pixels to this one's:
    motion: np.ndarray = field(default_factory=lambda: IDENTITY)  # by the camera's own motion
    change: np.ndarray = field(default_factory=lambda: IDENTITY)  # by a sudden zoom or a new image size
    # by a new mapping between the cameras, for what is only known in the other camera
    remapping: np.ndarray = field(default_factory=lambda: IDENTITY)
    mapping_in_doubt: bool = False  # the pictures have failed to bear it out

    def at_rest(self) -> Frame:
        """The same pictures with no past, for a track that starts on them."""
        return replace(self, elapsed=0.0, motion=IDENTITY, change=IDENTITY, remapping=IDENTITY)

    @property
    def views(self) -> tuple[View | None, View | None]:
        return self.visible, self.thermal

    def seeing(self, box: Box) -> dict[int, View]:
        """The views that show this box, by camera: 0 is visible and 1 is thermal."""
        views = {camera: view for camera, view in enumerate(self.views) if view}
        covers = [view.covers(box) for view in views.values()]
        return {
            c: v
            for (c, v), cover in zip(views.items(), covers, strict=True)
            if cover >= MIN_COVER * max(covers)
        }

    def is_stale(self, camera: int) -> bool:
        """Whether this camera repeats its picture while the other has moved on."""
        own, other = self.views[camera], self.views[1 - camera]
        return bool(own and other and own.repeated and not other.repeated)
