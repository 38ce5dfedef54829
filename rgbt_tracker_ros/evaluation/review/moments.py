"""The moments of a run at which a track is likeliest to have gone wrong."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.cameras.status import Health
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.core.result import State
from rgbt_tracker_ros.evaluation.review.timeline import Span, Timeline, Track, spans

MOST_MOMENTS = 24
TOGETHER = 1.0  # s within which the signs of one target make one moment
PAUSE = 0.3  # s that do not end a sign
DISAGREEMENT, CROSSING = 0.3, 0.3  # IoUs
DIP = 0.15  # of the confidence, below the highest of the last two seconds
RESIZING = 1.6  # of a side within a second


@dataclass(frozen=True)
class Moment:
    sample: int  # at which it begins
    target: int | None  # None for a camera's fault
    weight: float  # from 0 to 1: how much it deserves a look
    signs: tuple[str, ...]


def find_moments(timeline: Timeline, cameras: Sequence[int], second_tracker: str) -> list[Moment]:
    """The weightiest first. Signs that begin together make one moment, which weighs more than each."""
    moments: list[Moment] = []
    for target, track in timeline.tracks.items():
        own: list[Moment] = []
        signs = [*_doubts(track, timeline.rate), *_changes(track, timeline.rate)]
        signs += [*_disagreements(track, timeline.rate, second_tracker), *_crossings(target, timeline)]
        for sample, weight, text in sorted(signs):
            if own and track.first + sample - own[-1].sample <= TOGETHER * timeline.rate:
                joint = 1 - (1 - own[-1].weight) * (1 - weight)
                own[-1] = replace(own[-1], weight=joint, signs=(*own[-1].signs, text))
            else:
                own.append(Moment(track.first + sample, target, weight, (text,)))
        moments += own
    faults = sorted(_camera_faults(timeline, cameras), key=lambda moment: -moment.weight)
    moments += faults[: MOST_MOMENTS // 4]
    return sorted(moments, key=lambda moment: -moment.weight)[:MOST_MOMENTS]


Sign = tuple[int, float, str]  # a sample of the track, a weight, and what was seen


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
        yield span.start, 0.3 + 0.6 * weight, f"{state.name.lower()} {time}{ending}{reason}"
        if state == State.LOST and span.stop < len(samples):
            found = span.stop
            yield (
                found,
                0.5,
                "found again" + " in another place" * bool(iou(boxes[span.start], boxes[found]) == 0),
            )
    dips = _recent_highest(confidence, 2 * rate) - confidence
    for span in _episodes((dips > DIP) & (states == State.TRACKING), rate):
        lowest = span.start + int(dips[slice(*span)].argmax())
        if states[span.start - 1] == State.TRACKING:
            yield span.start, min(float(dips[lowest]), 0.5), f"confidence falls to {confidence[lowest]:.2f}"


def _changes(track: Track, rate: float) -> Iterator[Sign]:
    sides = np.log(track.samples["box"][:, 2:].clip(1))
    for sign, verb in (1, "shrinks"), (-1, "grows"):
        factors = np.exp(_recent_highest(sign * sides, rate) - sign * sides).max(1)
        for span in _episodes((factors > RESIZING) & (track.samples["state"] != State.LOST), rate):
            most = float(factors[slice(*span)].max())
            yield span.start, 0.6 - 0.6 / most, f"the box {verb} {most:.1f} times within a second"


def _recent_highest(values: np.ndarray, samples: float) -> np.ndarray:
    window = max(round(samples), 1) + 1
    return maximum_filter1d(values, window, axis=0, mode="nearest", origin=(window - 1) // 2)


def _disagreements(track: Track, rate: float, name: str) -> Iterator[Sign]:
    for span in _episodes(track.samples["agreement"] < DISAGREEMENT, rate):
        weight, time = _lasting(span, rate)
        yield span.start, 0.1 + 0.6 * weight, f"{name} disagrees {time}"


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
            yield span.start, 0.3, f"overlaps target {other_id} {_lasting(span, timeline.rate)[1]}"


def _camera_faults(timeline: Timeline, cameras: Sequence[int]) -> Iterator[Moment]:
    for camera in cameras:
        for span, health in spans(timeline.health[camera]):
            weight, time = _lasting(span, timeline.rate)
            if health != Health.OK:
                text = f"the {CAMERAS[camera]} camera is {Health(health).value} {time}"
                yield Moment(span.start, None, 0.8 * weight, (text,))
