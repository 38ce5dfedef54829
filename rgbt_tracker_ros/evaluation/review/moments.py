"""The moments of a run at which a track is likeliest to have gone wrong."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.ndimage import maximum_filter1d

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.core.result import State
from rgbt_tracker_ros.evaluation.review.timeline import Span, Timeline, Track, spans

T = TypeVar("T")
MOST_MOMENTS, MOST_SIGNS = 24, 3
TOGETHER = 1.0  # s within which the signs of one target make one moment
PAUSE = 0.3  # s that do not end a sign
DISAGREEMENT, CROSSING = 0.3, 0.3  # IoUs
DIP = 0.15  # of the confidence, below the highest of the last two seconds
RESIZING = 1.6  # of a side within a second


class Sign(NamedTuple):
    sample: int  # at which it begins
    weight: float  # from 0 to 1: how much it deserves a look
    text: str


class Moment(NamedTuple):
    sample: int
    target: int | None  # None for a camera's fault
    weight: float
    signs: list[str]  # the heaviest first


def find_moments(timeline: Timeline, cameras: Sequence[int], second_tracker: str) -> list[Moment]:
    """The heaviest first. Signs that begin together make one moment, which weighs more than each."""
    moments, rate = [], timeline.rate
    for target, track in timeline.tracks.items():
        signs = [*_doubts(track, rate), *_resizings(track, rate), *_crossings(target, timeline)]
        groups: list[list[Sign]] = []
        for sign in sorted([*signs, *_disagreements(track, rate, second_tracker)]):
            if not groups or sign.sample - groups[-1][0].sample > TOGETHER * rate:
                groups.append([])
            groups[-1].append(sign)
        for group in groups:
            chief = _heaviest(group, MOST_SIGNS)
            weight = 1 - math.prod(1 - sign.weight for sign in chief)
            moments.append(
                Moment(track.first + group[0].sample, target, weight, [sign.text for sign in chief])
            )
    moments += _heaviest(_camera_faults(timeline, cameras), MOST_MOMENTS // 4)
    return _heaviest(moments, MOST_MOMENTS)


def _heaviest(items: Iterable[T], count: int) -> list[T]:
    return heapq.nlargest(count, items, key=attrgetter("weight"))


def _episodes(flags: np.ndarray, rate: float) -> Iterator[Span]:
    (where,) = flags.nonzero()
    for part in np.split(where, (np.diff(where) > PAUSE * rate + 1).nonzero()[0] + 1) if len(where) else ():
        yield Span(int(part[0]), int(part[-1]) + 1)


def _lasting(span: Span, rate: float) -> tuple[float, str]:
    """A weight from 0 to 1 that grows with the span's length, and that length in words."""
    seconds = (span.stop - span.start) / rate
    return seconds / (seconds + 0.5), f"for {max(seconds, 0.1):.1f} s"


def _doubts(track: Track, rate: float) -> Iterator[Sign]:
    samples = track.samples
    states, boxes, confidence = samples["state"], samples["box"], samples["confidence"]
    for span in _episodes(states != State.TRACKING, rate):
        weight, time = _lasting(span, rate)
        state = State(int(states[slice(*span)].max()))
        reason = track.reasons[span.start] and f": {track.reasons[span.start]}"
        ending = ", to its end" * (span.stop == len(samples))
        yield Sign(span.start, 0.3 + 0.6 * weight, f"{state.name.capitalize()} {time}{ending}{reason}")
        if state == State.LOST and span.stop < len(samples):
            elsewhere = not iou(boxes[span.start], boxes[span.stop])
            yield Sign(span.stop, 0.5, "Found again" + " in another place" * elsewhere)
    dips = _recent_highest(confidence, 2 * rate) - confidence
    for span in _episodes((dips > DIP) & (states == State.TRACKING), rate):
        lowest = span.start + int(dips[slice(*span)].argmax())
        if states[span.start - 1] == State.TRACKING:
            yield Sign(span.start, min(dips[lowest], 0.5), f"Confidence falls to {confidence[lowest]:.2f}")


def _resizings(track: Track, rate: float) -> Iterator[Sign]:
    sides = np.log(track.samples["box"][:, 2:].clip(1))
    for sign, verb in (1, "shrinks"), (-1, "grows"):
        factors = np.exp(_recent_highest(sign * sides, rate) - sign * sides).max(1)
        for span in _episodes((factors > RESIZING) & (track.samples["state"] != State.LOST), rate):
            most = float(factors[slice(*span)].max())
            yield Sign(span.start, 0.6 - 0.6 / most, f"The box {verb} {most:.1f} times within a second")


def _recent_highest(values: np.ndarray, samples: float) -> np.ndarray:
    window = max(round(samples), 1) + 1
    return maximum_filter1d(values, window, axis=0, mode="nearest", origin=(window - 1) // 2)


def _disagreements(track: Track, rate: float, name: str) -> Iterator[Sign]:
    for span in _episodes(track.samples["agreement"] < DISAGREEMENT, rate):
        weight, time = _lasting(span, rate)
        yield Sign(span.start, 0.1 + 0.6 * weight, f"{name} disagrees {time}")


def _crossings(target: int, timeline: Timeline) -> Iterator[Sign]:
    """With older tracks only, so that a pair is named once."""
    track = timeline.tracks[target]
    for other_id, other in timeline.tracks.items():
        if other_id == target:
            return
        theirs = other.samples[track.first - other.first :][: len(track.samples)]
        if not len(theirs):
            continue
        own = track.samples[: len(theirs)]
        seen = (own["state"] != State.LOST) & (theirs["state"] != State.LOST)
        for span in _episodes(seen & (iou(own["box"], theirs["box"]) > CROSSING), timeline.rate):
            yield Sign(span.start, 0.3, f"Overlaps target {other_id} {_lasting(span, timeline.rate)[1]}")


def _camera_faults(timeline: Timeline, cameras: Sequence[int]) -> Iterator[Moment]:
    for camera in cameras:
        for span, health in spans(timeline.health[camera]):
            weight, time = _lasting(span, timeline.rate)
            if health != Health.OK:
                text = f"The {CAMERAS[camera]} camera is {Health(health).value} {time}"
                yield Moment(span.start, None, 0.8 * weight, [text])
