"""Work out which of a bag's topics are the visible and the thermal camera."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from rgbt_tracker_ros.cameras.images import CAMERAS

NONE = "none"  # in place of a topic: leave this camera out
THERMAL_NAME = re.compile(
    r"therm|infrared|[lm]wir|boson|lepton|optris|heat|(?<![a-z])(t?ir|seek)(?![a-z])", re.I
)
VISIBLE_NAME = re.compile(r"visible|rgb|colou?r|(?<![a-z])(eo|vis)(?![a-z])", re.I)
NOT_A_CAMERA = re.compile(r"depth(?!ai)|disparity|debug|mask|overlay|annotat", re.I)
DEEP = re.compile(r"mono16|16[US]C1|32[FS]C1|64FC1", re.I)
COLOUR = re.compile(r"rgb|bgr|bayer|yu[vy]|uyvy|nv\d|8UC[34]", re.I)


def choose_topics(
    encodings: Mapping[str, str], visible: str | None, thermal: str | None
) -> tuple[str | None, str | None]:
    """Fill in the topics not given, from each image topic's encoding and then its name."""
    listing = "".join(f"\n  {topic} ({encoding})" for topic, encoding in encodings.items())
    if not encodings:
        raise ValueError("it has no Image or CompressedImage messages")
    chosen = [_named(given, encodings, listing) for given in (visible, thermal)]
    free = [
        topic
        for topic in encodings
        if topic not in chosen
        and not NOT_A_CAMERA.search(topic)
        and topic.removesuffix("/compressed") not in encodings.keys() - {topic}
    ]
    deep = [topic for topic in free if DEEP.match(encodings[topic])]
    colour = [topic for topic in free if COLOUR.match(encodings[topic])]
    named_thermal = [topic for topic in free if THERMAL_NAME.search(topic)]
    plain = [topic for topic in free if topic not in named_thermal]
    named_visible = [topic for topic in plain if VISIBLE_NAME.search(topic)]

    if visible is None:
        shallow = [topic for topic in plain if topic not in deep]
        if not shallow and not set(deep) & set(named_thermal) and (named_thermal or thermal):
            shallow = plain  # the thermal camera is accounted for, so this is a 16-bit visible one
        visible_ones = _narrow(shallow or named_visible, colour.__contains__, named_visible.__contains__)
    else:
        visible_ones = [chosen[0]] if chosen[0] else []
    if thermal is None:
        rest = [t for t in free if t not in visible_ones and t not in named_visible]
        rest = [t for t in rest if t not in colour or t in named_thermal]
        thermal_ones = _narrow(
            rest, deep.__contains__, named_thermal.__contains__, lambda topic: topic not in colour
        )
    else:
        thermal_ones = [chosen[1]] if chosen[1] else []

    unclear = [
        name for name, ones in zip(CAMERAS, (visible_ones, thermal_ones), strict=True) if len(ones) > 1
    ]
    if unclear or not (visible_ones or thermal_ones):
        raise ValueError(
            f"cannot tell which topic is the {' or the '.join(unclear or CAMERAS)} camera; choose with "
            f"--visible-topic and --thermal-topic ({NONE} leaves one out) from:{listing}"
        )
    if visible_ones == thermal_ones:
        raise ValueError(f"{visible_ones[0]} cannot be both cameras")
    return next(iter(visible_ones), None), next(iter(thermal_ones), None)


def _named(given: str | None, encodings: Mapping[str, str], listing: str) -> str | None:
    if given in (None, NONE):
        return None
    for topic in (given, f"/{given}", f"{given}/compressed"):
        if topic in encodings:
            return topic
    raise ValueError(f"it has no images on {given}; choose from:{listing}")


def _narrow(topics: list[str], *tests: Callable[[str], bool]) -> list[str]:
    """Apply each test that leaves something."""
    for test in tests:
        topics = list(filter(test, topics)) or topics
    return topics
