"""A target's mask, kept as the small patch that the segmenter made until someone asks for its pixels."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from rgbt_tracker_ros.core.geometry import Box


@dataclass(frozen=True, eq=False)
class Silhouette:
    logits: np.ndarray  # float32, above 0 on the target
    region: Box  # what they cover, in the reference image
    image_size: tuple[int, int]

    @classmethod
    def empty(cls, image_size: tuple[int, int]) -> Silhouette:
        """Of a target that is not seen."""
        return cls(np.full((1, 1), -1, np.float32), Box(0, 0, 1, 1), image_size)

    def paint(self, image: np.ndarray, value: int) -> None:
        """Set the target's pixels in an array the size of the reference image."""
        corner = np.array(self.region[:2])
        first = np.floor(corner).clip(0, self.image_size).astype(int)
        last = np.ceil(corner + self.region.size).clip(0, self.image_size).astype(int)
        if (last <= first).any():
            return
        step = self.logits.shape[::-1] / self.region.size
        into_logits = np.column_stack([np.diag(step), (first + 0.5 - corner) * step - 0.5])
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, tuple((last - first).tolist())
        logits = cv2.warpAffine(self.logits, into_logits, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        image[first[1] : last[1], first[0] : last[0]][logits > 0] = value

    def contours(self) -> list[np.ndarray]:
        """The outline of each piece, as rows of x and y in the reference image."""
        inside = cv2.resize(self.logits, None, fx=4, fy=4) > 0
        found = cv2.findContours(inside.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return [
            (each[:, 0] + 0.5) * self.region.size / inside.shape[::-1] + self.region[:2] for each in found
        ]
