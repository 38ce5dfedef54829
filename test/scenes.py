"""A small synthetic scene: a textured, warm target on a textured background."""

import cv2
import numpy as np
import pytest

from rgbt_tracker_ros import Box, create_tracker


def make_tracker(name, **settings):
    if name.startswith("dfnet"):
        pytest.importorskip("torch")
        settings["device"] = "cpu"
    return create_tracker(name, **settings)


def texture(rng, size, grain, low, high, channels=1):
    noise = rng.uniform(low, high, (size[1] // grain + 2, size[0] // grain + 2, channels)).astype(np.float32)
    return cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)


class Scene:
    def __init__(self, size=(640, 480), seed=0):
        self.rng = np.random.default_rng(seed)
        self.visible = texture(self.rng, size, 12, 40, 180, 3)
        self.thermal = cv2.cvtColor(self.visible, cv2.COLOR_BGR2GRAY) // 2 + 20
        self.looks = self.new_looks()

    def new_looks(self):
        return texture(self.rng, (40, 60), 6, 0, 255, 3), texture(self.rng, (40, 60), 8, 170, 255)

    def render(self, *boxes, looks=None):
        """The visible and the thermal image, with noise, and the target or one of `looks` at each box."""
        images = []
        for camera, background in enumerate((self.visible, self.thermal)):
            image = background.copy()
            for (x, y, width, height), look in zip(boxes, looks or [self.looks] * len(boxes), strict=True):
                place = np.array([[width / 40, 0, x], [0, height / 60, y]])
                place[:, 2] += place.diagonal() / 2 - 0.5
                size, mode = image.shape[1::-1], cv2.BORDER_TRANSPARENT
                cv2.warpAffine(look[camera], place, size, image, cv2.INTER_NEAREST, mode)
            images.append(cv2.add(image, self.rng.integers(0, 4, image.shape, np.uint8)))
        return tuple(images)


def walk(frame, speed=2.0):
    """The target's box on this frame of a walk to the right."""
    return Box(300 + speed * frame, 200, 40, 60)
