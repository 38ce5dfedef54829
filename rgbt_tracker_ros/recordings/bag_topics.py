"""Work out which of a bag's topics are the visible and the thermal camera, and ask where that is unclear."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Collection, Mapping
from os.path import commonpath
from typing import NamedTuple

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.topics import TRANSPORTS, base_topic, transport_of

NONE = "none"  # in place of a topic: leave this camera out
THERMAL_NAME = re.compile(r"therm|[lm]wir|boson|lepton|optris|(?<![a-z])(heat|(tir|seek)(?![a-z]))", re.I)
# Depth cameras give their near-infrared images these names too.
INFRARED_NAME = re.compile(r"infra(?!struct)|(?<![a-z])n?ir(?![a-z])", re.I)
NEAR_INFRARED_NAME = re.compile(r"infra\d|(left|right)_ir|near_?i[rn]|(?<![a-z])nir(?![a-z])", re.I)
# False colour is called rgb or color too, but never this.
SURELY_VISIBLE_NAME = re.compile(r"visible|(?<![a-z])eo/", re.I)
VISIBLE_NAME = re.compile(r"visible|rgb|colou?r|(?<![a-z])(eo|vis)(?![a-z])", re.I)
DEPTH_NAME = re.compile(r"depth(?!ai)|disparity", re.I)
DEPTH_DEVICE = re.compile(r"depth_?(cam|sensor)", re.I)
RANGING_NAME = re.compile(r"(?<![a-z])(range(?![a-z])|confidence|stereo/image|reflec|signal_image)", re.I)
GREY_COPY_NAME = re.compile(r"image_(mono|rect|(raw_|rect_)?gr[ae]y)")  # as image_proc and the ZED name them
DRAWING_NAME = re.compile(r"debug|mask|overlay|annotat", re.I)
DEEP = re.compile(r"mono16|16[US]C1|32[FS]C1|64FC1", re.I)
GREY = re.compile(rf"mono|8[US]C1|{DEEP.pattern}", re.I)

log = logging.getLogger(__name__)


class ImageTopic(NamedTuple):
    encoding: str  # empty where it is not known
    messages: int = 1
    fault: str = ""  # why its pictures cannot be read

    def __str__(self) -> str:
        return self.fault or self.encoding


def choose_topics(
    topics: Mapping[str, ImageTopic], visible: str | None, thermal: str | None
) -> tuple[str | None, str | None]:
    """Fill in the topics not given, from each camera's name and encoding."""
    if not topics:
        raise ValueError("it has no images or video")
    given = [_named(name, topics) for name in (visible, thermal)]
    bases = dict.fromkeys(
        base for base in map(base_topic, topics) if base not in map(base_topic, filter(None, given))
    )
    best = [_best_copy(base, topics) for base in bases]
    free = {topic: topics[topic] for topic in best if _is_camera(topic, topics[topic].encoding)}
    sending = {topic: facts.encoding for topic, facts in free.items() if facts.messages}

    options = [[topic] if topic else [] for topic in given]
    if visible is None:
        options[0] = _visible_options(sending, thermal_known=thermal is not None)
    if thermal is None:
        others = {t: e for t, e in sending.items() if not any(_is_view_of(t, e, v) for v in options[0])}
        options[1] = _thermal_options(others, topics)
    unclear = [len(found) > 1 for found in options]
    if thermal is None and options[1]:
        unclear[1] |= _is_near_infrared(options[1][0], topics) or _may_be_depth(options[1][0])
    if visible is None and not options[0]:
        # The box would move to the thermal image, so nothing that may be the visible camera is passed over.
        unclear[0] = any(_may_be_visible(t, topics[t].encoding) for t in best if t not in options[1])
        unclear[0] |= any(_is_rig_mate(t, sending[t], chosen) for t in sending for chosen in options[1])
    if any(unclear) or not any(options):
        names = [name for name, doubt in zip(CAMERAS, unclear, strict=True) if doubt] or CAMERAS
        raise ValueError(
            f"cannot tell which topic is the {' or the '.join(names)} camera; choose with "
            f"--visible-topic and --thermal-topic ({NONE} leaves one out) from:{_listing(topics)}"
        )

    chosen = next(iter(options[0]), None), next(iter(options[1]), None)
    if chosen[0] and chosen[1] and base_topic(chosen[0]) == base_topic(chosen[1]):
        raise ValueError(f"{chosen[0]} cannot be both cameras")
    for camera, topic in zip(CAMERAS, chosen, strict=True):
        if topic and topics[topic].fault:
            raise ValueError(
                f"the {camera} camera {topic} cannot be read ({topics[topic].fault}); "
                f"name another with --{camera}-topic, or give {NONE} to go on without it"
            )
    if None in (visible, thermal) and (rest := [topic for topic in free if topic not in chosen]):
        log.warning("not using %s; --visible-topic and --thermal-topic choose the cameras", ", ".join(rest))
    return chosen


def _visible_options(encodings: Mapping[str, str], thermal_known: bool) -> list[str]:
    warm = list(filter(_is_named_warm, encodings))
    plain = [topic for topic in encodings if topic not in warm]
    shallow = [topic for topic in plain if not DEEP.match(encodings[topic])]
    if not shallow and (thermal_known or warm) and not any(DEEP.match(encodings[topic]) for topic in warm):
        shallow = plain  # the thermal camera is accounted for, so this is a 16-bit visible one
    named = list(filter(VISIBLE_NAME.search, plain))
    return _narrow(shallow or named, lambda topic: not GREY.match(encodings[topic]), VISIBLE_NAME.search)


def _thermal_options(encodings: Mapping[str, str], everything: Collection[str]) -> list[str]:
    def is_deep(topic: str) -> object:
        return DEEP.match(encodings[topic])

    def is_grey(topic: str) -> object:
        return GREY.match(encodings[topic])

    named = list(filter(THERMAL_NAME.search, encodings))
    others = [t for t in encodings if INFRARED_NAME.search(t) or (is_grey(t) and not VISIBLE_NAME.search(t))]
    others = _narrow(others, lambda topic: not _is_near_infrared(topic, everything))
    if not named:
        return _narrow(others, is_deep, INFRARED_NAME.search, is_grey)
    # Beside a false-colour picture, an unnamed 16-bit topic may be the same camera's temperatures.
    raw = [
        t for t in others if is_deep(t) and not (_is_near_infrared(t, everything) or any(map(is_grey, named)))
    ]
    return _narrow(named, is_deep, is_grey) + raw


def _is_named_warm(topic: str) -> bool:
    """The last word counts, since a rig may be named after its thermal camera."""
    own = SURELY_VISIBLE_NAME.split(topic)[-1]
    return bool(THERMAL_NAME.search(own) or INFRARED_NAME.search(own))


def _is_rig_mate(topic: str, encoding: str, thermal: str) -> bool:
    """A colour topic that is thermal only by a namespace that it shares with the thermal camera."""
    name = base_topic(topic).lstrip("/")  # a ROS 1 bag may have some names without the slash
    own = name.removeprefix(commonpath([name, thermal.lstrip("/")]) + "/")
    apart = "/" in own or "rgb" in own.lower()
    return topic != thermal and apart and not (GREY.match(encoding) or _is_named_warm(own))


def _is_view_of(topic: str, encoding: str, visible: str) -> bool:
    """The visible camera itself, or its picture or a stereo partner's turned grey."""
    (namespace, _, name), beside = base_topic(topic).rpartition("/"), base_topic(visible).rpartition("/")[0]
    stereo = (
        namespace.endswith(("/left", "/right")) and namespace.rpartition("/")[0] == beside.rpartition("/")[0]
    )
    grey_copy = (namespace == beside or stereo) and encoding == "mono8" and GREY_COPY_NAME.fullmatch(name)
    return topic == visible or bool(grey_copy)


def _is_camera(topic: str, encoding: str) -> bool:
    """Neither a depth image nor another node's drawing. A depth camera's colour image counts."""
    base = base_topic(topic)
    if DRAWING_NAME.search(base) or DEPTH_NAME.search(DEPTH_DEVICE.sub("", base)):
        return False
    return not (DEPTH_NAME.search(base) and DEEP.match(encoding)) or bool(THERMAL_NAME.search(base))


def _is_near_infrared(topic: str, everything: Collection[str]) -> bool:
    """Named so, or an infrared topic of a device that also has a depth topic."""
    infrared = INFRARED_NAME.search(topic)
    if not infrared or THERMAL_NAME.search(topic):
        return False
    device = topic[: topic.rfind("/", 0, infrared.start()) + 1]
    beside = (other.removeprefix(device) for other in everything if other.startswith(device))
    return bool(NEAR_INFRARED_NAME.search(topic)) or any(
        DEPTH_NAME.match(name.removeprefix("image_")) for name in beside
    )


def _may_be_depth(topic: str) -> bool:
    ranging = transport_of(topic) == "compressedDepth" or RANGING_NAME.search(topic)
    return bool(ranging or NEAR_INFRARED_NAME.search(topic)) and not _is_named_warm(topic)


def _may_be_visible(topic: str, encoding: str) -> bool:
    other = _is_named_warm(topic) or DEPTH_NAME.search(base_topic(topic))
    return not (other or GREY.match(encoding) or base_topic(topic).endswith("debug_image"))


def _best_copy(base: str, topics: Mapping[str, ImageTopic]) -> str:
    """Of one camera's transports: one that can be read, is not thinned out, and has lost the least."""
    order = [*TRANSPORTS, *map(transport_of, topics)]
    copies = sorted((t for t in topics if base_topic(t) == base), key=lambda t: order.index(transport_of(t)))
    copies = _narrow(copies, lambda topic: topics[topic].messages, lambda topic: not topics[topic].fault)
    most = max(topics[topic].messages for topic in copies)
    return _narrow(
        copies, lambda t: topics[t].messages >= 0.8 * most, lambda t: DEEP.match(topics[t].encoding)
    )[0]


def _named(given: str | None, topics: Mapping[str, ImageTopic]) -> str | None:
    if given is None or given == NONE:
        return None
    for name in (given, f"/{given}"):
        if name in topics and topics[name].messages:
            return name
        if name in map(base_topic, topics):
            return _best_copy(name, topics)
    raise ValueError(f"it has no images on {given}; choose from:{_listing(topics)}")


def _listing(topics: Mapping[str, ImageTopic]) -> str:
    return "".join(f"\n  {topic} ({facts})" for topic, facts in topics.items())


def _narrow(topics: list[str], *tests: Callable[[str], object]) -> list[str]:
    """Apply each test that leaves something."""
    for test in tests:
        topics = list(filter(test, topics)) or topics
    return topics
