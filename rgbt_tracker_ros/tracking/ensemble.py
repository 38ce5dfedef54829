"""Follows each target with the filter and with the segmenter, and lets the arbiter weigh the two.

They run apart, because a mistake that one passes to the other can no longer be noticed.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rgbt_tracker_ros.cameras.view import Frame
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.core.result import Result, State
from rgbt_tracker_ros.core.silhouette import Silhouette
from rgbt_tracker_ros.tracking import mask_click
from rgbt_tracker_ros.tracking.arbiter import AGREE, CLAIM, Arbiter, mixed
from rgbt_tracker_ros.tracking.assignment import assign
from rgbt_tracker_ros.tracking.manager import TrackManager
from rgbt_tracker_ros.tracking.mask_track import MaskTrack
from rgbt_tracker_ros.tracking.opinions import History, Opinions
from rgbt_tracker_ros.tracking.segmenter import Mask, Segmenter
from rgbt_tracker_ros.tracking.settings import TrackingSettings
from rgbt_tracker_ros.tracking.track import Judgement, Track

MASK_LEADS, FILTER_LEADS = 1.0, -2.5  # the preferences from which one localizer may rescue the other
RESCUE_TIME = 0.5  # seconds for which that must hold


class PairedTrack:
    """One target's two tracks, and the result that they give together."""

    def __init__(self, frame: Frame, filtered: Track, masked: MaskTrack) -> None:
        self.filtered, self.masked = filtered, masked
        self.opinions: Opinions | None = None  # of this frame
        self.boxes = [filtered.result.box] * 2  # that they are about: the filter's and the mask's
        self._history = History(filtered.result.box)
        self._since_claim = 0.0
        self._lead_time = 0.0  # for which the mask, or if negative the filter, has plainly been the right one
        self.result = replace(filtered.result, silhouette=self._silhouette(frame, filtered.result.box))

    @property
    def judgements(self) -> Sequence[Judgement]:
        return self.filtered.judgements

    @property
    def given_up(self) -> bool:
        return self.filtered.given_up and self.result.state == State.LOST

    def look(self, frame: Frame) -> np.ndarray | None:
        """The segmenter's patch. It rests on the filter's last frame, so that both can work on this one."""
        if self.given_up:
            return None
        last, claim = self.filtered.result, self.filtered.claim
        self.masked.blend.follow(last, frame.elapsed)
        candidate = _carried(last.box, frame) if claim else None
        return self.masked.look(frame, candidate, last.state == State.TRACKING)

    def with_lead(self, frame: Frame) -> Frame:
        """The filter's frame. While it is in doubt, a mask elsewhere is a detection for it to check."""
        segment = self.masked.segment
        if not segment or self.filtered.confirmed or iou(*self.boxes) > AGREE:
            return frame
        return frame._replace(detections=[*frame.detections, _carried(segment.box, frame)])

    def weigh(self, frame: Frame, arbiter: Arbiter) -> tuple[float, Box]:
        """The confidence and the box."""
        own, segment = self.filtered.result, self.masked.segment
        evidence = self.judgements[0].evidence if self.judgements else None
        self.opinions = self._history.add(own, evidence, segment, frame.elapsed)
        self._ruling = ruling = arbiter.judge(self.opinions, own.state == State.TRACKING)
        self.boxes = [own.box, segment.box if segment else own.box]
        self._box = Box(*mixed(np.array(self.boxes), np.array(ruling.share)).tolist())
        return ruling.confidence, self._box

    def conclude(self, frame: Frame, taken: bool, coast_time: float) -> None:
        """`taken`: another track has a stronger claim to the object in the box."""
        own, box, (_, share, confidence) = self.filtered.result, self._box, self._ruling
        self._since_claim += frame.elapsed
        if confidence >= CLAIM and not taken:
            state, reason, self._since_claim = State.TRACKING, "", 0.0
        else:
            doubt = "the filter and the segmenter do not bear each other out"
            reason = "another target hides it" if taken else own.reason or doubt
            confidence = 0.0 if taken else confidence
            # A robot may steer by a coasting box, so that must not jump to an unconfirmed find.
            leapt = not iou(box, _carried(self.result.box, frame))
            ended = self._since_claim >= coast_time or self.result.state == State.LOST
            gone = own.state == State.LOST and self.masked.segment is None
            state = State.LOST if ended or leapt or gone else State.COASTING
        velocities = own.velocity, own.own_velocity
        if share == 1 or (share and own.state != State.TRACKING):
            velocities = self.masked.motion.velocities  # type: ignore[assignment]
        thermal_box = box.moved((own.thermal_box or own.box).centre - own.box.centre)
        silhouette = self._silhouette(frame, None if taken else box)
        result = Result(
            box, state, confidence, own.weights, reason, thermal_box, *velocities, silhouette=silhouette
        )
        self.result = result.as_lost(reason) if state == State.LOST else result

    def rescue(self, frame: Frame, manager: TrackManager) -> None:
        """Restart a localizer that has left the target, once the other has plainly been right for a while."""
        opinions, preference = self.opinions, self._ruling.preference
        assert opinions is not None
        if self.result.state != State.TRACKING or opinions.overlap > AGREE:
            self._lead_time = 0.0
        elif preference > MASK_LEADS and opinions.seen:
            self._lead_time = max(self._lead_time, 0.0) + frame.elapsed
        elif preference < FILTER_LEADS and self.filtered.result.state == State.TRACKING:
            self._lead_time = min(self._lead_time, 0.0) - frame.elapsed
        else:
            self._lead_time = 0.0
        if self._lead_time > RESCUE_TIME:
            self.filtered, self._lead_time = manager.start(frame.at_rest(), self.result.box), 0.0
        elif self._lead_time < -RESCUE_TIME:
            self.masked.restart(frame, self.result.box)
            self._lead_time = 0.0

    def _silhouette(self, frame: Frame, box: Box | None) -> Silhouette:
        segment = self.masked.segment
        on_target = segment and box and iou(segment.box, box) > AGREE
        return segment.silhouette if segment and on_target else Silhouette.empty(frame.size)


class Ensemble:
    """The manager of `dfnet` with the segmenter."""

    def __init__(
        self, manager: TrackManager, segmenter: Segmenter, arbiter: Arbiter, settings: TrackingSettings
    ) -> None:
        self._manager, self._segmenter, self._arbiter, self._settings = manager, segmenter, arbiter, settings

    def start(self, frame: Frame, box: Box) -> PairedTrack:
        return PairedTrack(frame, self._manager.start(frame, box), MaskTrack(frame, box, self._segmenter))

    def box_at(self, frame: Frame, x: float, y: float) -> Box | None:
        return mask_click.box_at(self._segmenter, frame, x, y)

    def step(self, frames: Mapping[PairedTrack, Frame]) -> dict[PairedTrack, Exception]:
        try:
            return self._step(frames)
        except Exception as error:  # the segmenter's batch is every track's
            return dict.fromkeys(frames, error)

    def _step(self, frames: Mapping[PairedTrack, Frame]) -> dict[PairedTrack, Exception]:
        patches = {
            track: patch for track, frame in frames.items() if (patch := track.look(frame)) is not None
        }
        memories = [track.masked.memories for track in patches]
        wait = self._segmenter.follow(list(patches.values()), memories) if patches else list
        failed = self._manager.step(
            {track.filtered: track.with_lead(frame) for track, frame in frames.items()}
        )
        self._share_out(list(frames), dict(zip(patches, wait(), strict=True)))

        failures = {track: failed[track.filtered] for track in frames if track.filtered in failed}
        claims = {t: t.weigh(frame, self._arbiter) for t, frame in frames.items() if t not in failures}
        wishes = [[claim] if claim[0] >= CLAIM else [] for claim in claims.values()]
        for track, wish, choice in zip(claims, wishes, assign(wishes), strict=True):
            track.conclude(frames[track], bool(wish) and choice is None, self._settings.coast_time)
            track.rescue(frames[track], self._manager)
        return failures

    def _share_out(self, tracks: Sequence[PairedTrack], masks: Mapping[PairedTrack, Sequence[Mask]]) -> None:
        """Give each track its best mask that no other has, and memorise the good ones in one batch."""
        ranked = [track.masked.segments(masks.get(track, ())) for track in tracks]
        choices = assign([[(segment.rank, segment.box) for segment in own] for own in ranked])
        for track, own, choice in zip(tracks, ranked, choices, strict=True):
            track.masked.correct(None if choice is None else own[choice])
        good = {track.masked: mask for track in tracks if (mask := track.masked.worth_remembering)}
        for masked, memory in zip(
            good, self._segmenter.memorise(list(good.values())) if good else (), strict=True
        ):
            masked.remember(memory)


def _carried(box: Box, frame: Frame) -> Box:
    """A box of the last frame in this one."""
    return box.mapped(frame.change).mapped(frame.motion)
