"""Gathers a run step by step, and writes its page."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rgbt_tracker_ros.cameras.images import CAMERAS
from rgbt_tracker_ros.core.files import atomic_path
from rgbt_tracker_ros.core.geometry import Box
from rgbt_tracker_ros.core.result import State
from rgbt_tracker_ros.evaluation.page import render
from rgbt_tracker_ros.evaluation.review.moments import DISAGREEMENT, TOGETHER, Moment, find_moments
from rgbt_tracker_ros.evaluation.review.pictures import Crop, Layout, thumbnails
from rgbt_tracker_ros.evaluation.review.second_tracker import SecondTracker
from rgbt_tracker_ros.evaluation.review.timeline import Timeline, Track, spans
from rgbt_tracker_ros.recordings.replay import Replay, Step
from rgbt_tracker_ros.recordings.video_writer import write_video

MOST_PICTURES = 9000  # of the video, at about 7 kB each; a longer run is thinned out
MOST_FRAMES = 500_000
MOST_LANES = 32  # for the longest tracks
STRIP = 12  # thumbnails along the timeline
CHUNK = 3 * 2**18  # bytes, which base64 must not pad


@dataclass
class Review:
    replay: Replay
    tracker: str
    second: SecondTracker | None = None
    notice: str = ""  # why the run is incomplete

    @contextmanager
    def written(self, path: Path, frames: int) -> Iterator[Callable[[Step], None]]:
        """Gives a function that takes each step, of about this many. The page appears when the block ends."""
        if path.suffix.lower() not in {".html", ".htm"}:
            raise ValueError(f"--report writes an .html file, not {path}")
        if frames > MOST_FRAMES:
            raise ValueError(
                f"a report holds {MOST_FRAMES} frames at most, not {frames}; "
                "choose a part with --start and --frames"
            )
        timeline = Timeline(self.replay.recording.rate, frames, MOST_PICTURES)
        layout = Layout(self._cameras)

        def append(step: Step) -> None:
            others = self.second.follow(step) if self.second else {}
            if timeline.add(step, others, self.replay.status(step.pair)):
                video.append_drawn(partial(layout.picture, step, others))

        with atomic_path(path) as scratch, tempfile.TemporaryDirectory(dir=scratch.parent) as folder:
            video_file = Path(folder, "video.webm")
            with write_video(video_file, timeline.rate) as video:
                yield append
            with video_file.open("rb") as source, scratch.open("w", encoding="utf-8") as page:
                chunks = iter(partial(source.read, CHUNK), b"")
                page.writelines(
                    render("review/report.html", video=chunks, **self._values(timeline, layout, video_file))
                )

    @property
    def _cameras(self) -> list[int]:
        """Those that the tracker sees."""
        has, only = self.replay.recording.cameras, self.replay.only
        return [camera for camera, name in enumerate(CAMERAS) if has[camera] and only in (None, name)]

    def _values(self, timeline: Timeline, layout: Layout, video_file: Path) -> dict[str, Any]:
        count, second = len(timeline.numbers), self.second.name if self.second else ""
        longest = sorted(timeline.tracks, key=lambda target: -len(timeline.tracks[target].reasons))
        tracks = {target: timeline.tracks[target] for target in sorted(longest[:MOST_LANES])}
        moments = find_moments(timeline, self._cameras, second)
        moment_crops = [_moment_crops(moment, timeline, layout) for moment in moments]
        strips = {target: _strip_crops(track, count, layout) for target, track in tracks.items()}
        crops = [crop for each in (*moment_crops, *(s.values() for s in strips.values())) for crop in each]
        problems = [self.notice] * bool(self.notice)
        problems += [f"Target {n} was left out: {why}" for n, why in self.replay.refusals.items()]
        for target, why in self.second.refusals.items() if self.second else ():
            problems.append(f"{second} could not start on target {target}: {why}")
        times = (np.array(timeline.stamps) - timeline.stamps[0]).round(3).tolist()
        return {
            "recording": self.replay.recording.path.absolute().name,
            "topics": getattr(self.replay.recording, "topics", ("", "")),
            "tracker": self.tracker,
            "second": second,
            "problems": problems,
            "timeline": timeline,
            "count": count,
            "times": times,
            "lanes": {target: _lane(track) for target, track in tracks.items()},
            "cameras": {c: (CAMERAS[c], list(spans(timeline.health[c]))) for c in self._cameras},
            "moments": list(zip(moments, moment_crops, strict=True)),
            "strips": strips,
            "slots": STRIP,
            "thumbnails": thumbnails(video_file, timeline.rate, crops),
            "State": State,
        }


def _lane(track: Track) -> dict[str, Any]:
    samples, first = track.samples, track.first
    return {
        "first": first,
        "states": list(spans(samples["state"].astype(int).tolist(), first)),
        "reasons": [(span.start, reason) for span, reason in spans(track.reasons, first)],
        "disagreements": [span for span, so in spans(samples["agreement"] < DISAGREEMENT, first) if so],
        "confidence": (100 * samples["confidence"]).round().astype(int).tolist(),
        # -1 where neither camera has a picture
        "visible": np.nan_to_num(100 * samples["visible_weight"], nan=-1).round().astype(int).tolist(),
    }


def _around(track: Track, sample: int, layout: Layout) -> Crop:
    row = track.samples[sample - track.first]
    return layout.crop(sample, Box(*row["box"].tolist()), State(int(row["state"])))


def _moment_crops(moment: Moment, timeline: Timeline, layout: Layout) -> list[Crop]:
    """The target just before the moment, in it and after it."""
    if moment.target is None:
        return [Crop(moment.sample)]
    track, gap = timeline.tracks[moment.target], max(round(TOGETHER * timeline.rate), 1)
    samples = np.clip(
        moment.sample + np.array([-gap, 0, gap]), track.first, track.first + len(track.reasons) - 1
    )
    return [_around(track, sample, layout) for sample in samples.tolist()]


def _strip_crops(track: Track, count: int, layout: Layout) -> dict[int, Crop]:
    """By slot: the target at the start of each, and its first view in the slot in which it appears."""
    crops = {}
    for slot in range(STRIP):
        sample = max(slot * count // STRIP, track.first)
        if sample < min((slot + 1) * count // STRIP, track.first + len(track.reasons)):
            crops[slot] = _around(track, sample, layout)
    return crops
