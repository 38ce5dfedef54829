"""Which thermal image goes with which visible one. It reads no clock, so a replay repeats exactly."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median_low
from typing import Any, Protocol

from rgbt_tracker_ros.cameras.images import THERMAL, VISIBLE
from rgbt_tracker_ros.cameras.intrinsics import Intrinsics
from rgbt_tracker_ros.cameras.stream import JUMP_AHEAD, JUMP_BACK, SECOND, Shot, Stream, Timeline
from rgbt_tracker_ros.core.settings import setting

QUEUE = 32  # stamps that a matcher keeps for each camera
OFFSETS = 9  # measurements of the clocks' offset that are kept
OTHER_CLOCK = 2 * SECOND  # no link delays an image this long, so a larger offset means another clock


@dataclass(frozen=True)
class PairingSettings:
    pair_tolerance: float = setting(
        0.02,
        "The largest gap between a pair's stamps. It is narrowed for fast cameras.",
        "s",
        low=0.001,
        high=10,
    )
    pair_wait: float = setting(
        0.05, "How long a visible frame waits for a thermal frame that is due.", "s", low=0, high=10
    )
    max_image_age: float = setting(
        0.25,
        "A frame with no match is paired with the other camera's image up to this age.",
        "s",
        low=0,
        high=10,
    )
    thermal_offset: float = setting(
        0.0, "The time that is added to thermal stamps before pairing.", "s", low=-4e9, high=4e9
    )


@dataclass(frozen=True)
class Pair:
    """The images for one output."""

    shots: tuple[Shot | None, Shot | None]  # visible, thermal
    number: int  # counts pairs from 0
    time: float  # seconds since the first pair; always rises, whatever the stamps do
    intrinsics: tuple[Intrinsics | None, Intrinsics | None] = (None, None)

    @property
    def lead(self) -> Shot:
        """The image whose header the output carries."""
        shot = self.shots[VISIBLE] or self.shots[THERMAL]
        assert shot is not None
        return shot

    @property
    def nbytes(self) -> int:
        return sum(shot.nbytes for shot in self.shots if shot)

    @property
    def skew(self) -> float | None:
        """Thermal time minus visible time, in seconds."""
        visible, thermal = self.shots
        return (thermal.time - visible.time) / SECOND if visible and thermal else None


class Matcher(Protocol):
    """Finds partners, as message_filters' ApproximateTimeSynchronizer does."""

    def add(self, camera: int, time: int) -> tuple[int, int] | None:
        """Queue a time for camera 0 or 1, and return the visible and thermal times that it completes."""


MatcherFactory = Callable[[int, float], Matcher]  # from the queue size and the tolerance in seconds


class NearestMatcher:
    """Each arrival takes the nearest unused time of the other camera that is closer than the tolerance."""

    def __init__(self, queue_size: int, tolerance: float) -> None:
        self._size, self._tolerance = queue_size, int(tolerance * SECOND)
        self._queues: tuple[dict[int, None], ...] = ({}, {})  # ordered, as a tie goes to the earlier arrival

    def add(self, camera: int, time: int) -> tuple[int, int] | None:
        own, other = self._queues[camera], self._queues[1 - camera]
        own[time] = None
        if len(own) > self._size:
            del own[min(own)]
        partner = min(other, key=lambda queued: abs(queued - time), default=None)
        if partner is None or abs(partner - time) >= self._tolerance or time not in own:
            return None
        del own[time], other[partner]
        return (time, partner) if camera == VISIBLE else (partner, time)


class Pairer:
    """Gives one pair for each visible frame, or for each thermal frame while the visible camera is silent."""

    def __init__(self, settings: PairingSettings, make_matcher: MatcherFactory = NearestMatcher) -> None:
        self.settings = settings
        self.streams = Stream(), Stream()
        self.intrinsics: tuple[Intrinsics | None, Intrinsics | None] = (None, None)
        self.offset = 0  # by which thermal stamps, corrected, run ahead of visible ones that arrive with them
        self.count = 0
        self._make_matcher = make_matcher
        self._tolerance = round(settings.pair_tolerance * SECOND)
        self._matcher = make_matcher(QUEUE, settings.pair_tolerance)
        self._offsets: deque[int] = deque(maxlen=OFFSETS)
        self._waiting: deque[tuple[Shot, int]] = deque()  # visible frames, with when they go on regardless
        self._thermal: deque[Shot] = deque(maxlen=QUEUE)
        self._unclaimed: deque[Shot] = deque(maxlen=QUEUE)  # thermal frames since the last visible one
        self._thermal_leads = self._held_up = False
        self._since_thermal = 0  # visible frames
        self._last_lead: tuple[int, int] | None = None  # time, arrival
        self._timeline = Timeline()

    @property
    def deadline(self) -> int | None:
        """When `poll` next has something to give, on the arrival clock."""
        if self._waiting:
            return self._waiting[0][1]
        if not self._unclaimed:
            return None
        patience = max(JUMP_BACK, self.streams[VISIBLE].period * 5 // 2)
        return self._unclaimed[0].arrival + (0 if self._thermal_leads else patience)

    @property
    def offset_is_steady(self) -> bool:
        """Two clocks keep their distance, whereas a crowded link delays each image differently."""
        close = sum(abs(offset - self.offset) < abs(self.offset) / 4 for offset in self._offsets)
        return close >= OFFSETS - 1

    def add(self, camera: int, message: Any, stamp: int, arrival: int, delay: int = 0) -> list[Pair]:
        pairs = self.poll(arrival - 1)
        stream = self.streams[camera]
        stream.note_stamp(stamp)
        time, stamped = self._time_of(camera, stamp, arrival)
        shot = Shot(message, stamp, arrival, time, delay)
        if not stream.admit(shot, stamped):
            return pairs
        if stream.restarted:
            if camera == VISIBLE:
                pairs += [self._release() for _ in range(len(self._waiting))]
            else:
                self._thermal.clear()
        self._renew_matcher(stream.restarted)
        behind = self._last_lead[0] - shot.time if self._last_lead else -1
        if camera == VISIBLE:
            # Frames that were held up while the thermal camera took the track past them are dropped. One
            # that is level with it goes only as the last of those, or the visible camera could never return.
            earlier, self._held_up = self._held_up, self._thermal_leads and 0 < behind < delay
            if self._held_up or (earlier and behind == 0):
                return pairs
            self._thermal_leads = False
            self._unclaimed.clear()
            self._since_thermal += 1
            self._waiting.append((shot, arrival + self._wait_for(shot)))
        else:
            self._measure_offset()
            self._since_thermal = 0
            self._thermal.append(shot)
            # One that comes after its visible frame has gone on would make the output's stamps fall.
            if not 0 <= behind < JUMP_BACK + delay:
                self._unclaimed.append(shot)
        return pairs + self._match(camera, shot) + self.poll(arrival)

    def add_together(self, visible: Any, thermal: Any, stamp: int) -> Pair:
        """A pair from a source whose images are already paired."""
        shots = [None if image is None else Shot(image, stamp, stamp, stamp) for image in (visible, thermal)]
        if not any(shots):
            raise ValueError("a frame needs a visible or a thermal image")
        return self._pair(*shots)

    def poll(self, now: float) -> list[Pair]:
        """The frames that have waited long enough."""
        pairs = []
        while (deadline := self.deadline) is not None and deadline <= now:
            if self._waiting:
                pairs.append(self._release())
            else:
                self._thermal_leads = True
                pairs.append(self._pair(None, self._unclaimed.popleft()))
        return pairs

    def expire(self, now: int) -> None:
        """Let go of thermal images whose partners can no longer come."""
        while len(self._thermal) > 1 and now - self._thermal[0].arrival > OTHER_CLOCK:
            self._thermal.popleft()

    def _time_of(self, camera: int, stamp: int, arrival: int) -> tuple[int, bool]:
        """The time to pair by, and whether it comes from the stamp."""
        visible, own = self.streams[VISIBLE], self.streams[camera]
        if camera == VISIBLE:
            # A recording may really start at zero, and a driver may repeat one stamp.
            return (arrival, False) if own.unstamped > 1 else (stamp, not own.unstamped)
        if own.unstamped > 1 or visible.unstamped > 1 or abs(self.offset) > OTHER_CLOCK:
            seen, _, time, _ = visible.history[-1] if visible.history else (0, 0, 0, 0)
            return max(0, time + arrival - seen), False
        return max(0, stamp + round(self.settings.thermal_offset * SECOND)), not own.unstamped

    def _measure_offset(self) -> None:
        """Compare the previous thermal frame with the visible one that arrived nearest to it."""
        visible, thermal = self.streams
        if visible.unstamped or thermal.unstamped:
            self._offsets.clear()
        elif visible.history and len(thermal.history) > 1:
            own = thermal.history[-2]
            other = min(visible.history, key=lambda entry: abs(entry.arrival - own.arrival))
            if abs(own.arrival - other.arrival) < JUMP_BACK:
                shift = round(self.settings.thermal_offset * SECOND)
                apart = (own.arrival - own.delay) - (other.arrival - other.delay)
                self._offsets.append(own.stamp + shift - other.stamp - apart)
        self.offset = median_low(self._offsets) if len(self._offsets) >= 5 else 0

    def _renew_matcher(self, jumped: bool) -> None:
        # A tolerance of a whole period would let one lost frame shift every later pair by one.
        limits = [stream.period * 6 // 10 for stream in self.streams if stream.period]
        tolerance = max(SECOND // 1000, min([round(self.settings.pair_tolerance * SECOND), *limits]))
        if not jumped and 0.8 < tolerance / self._tolerance < 1.25:
            return
        self._tolerance, self._matcher = tolerance, self._make_matcher(QUEUE, tolerance / SECOND)
        for shot, _ in self._waiting:
            self._matcher.add(VISIBLE, shot.time)
        for shot in self._thermal:
            if not shot.matched:
                self._matcher.add(THERMAL, shot.time)

    def _wait_for(self, shot: Shot) -> int:
        """No time is spent waiting for a camera that has stopped, is not due, or always comes too late."""
        wait = round(self.settings.pair_wait * SECOND)
        if not self._thermal:
            return wait if self._since_thermal <= 3 else 0
        age, period = shot.time - self._thermal[-1].time, self.streams[THERMAL].period
        stopped = self._since_thermal > 3 and age > 2 * period
        not_due = -JUMP_BACK < age < period - self._tolerance
        return 0 if stopped or not_due or -OTHER_CLOCK <= self.offset < -wait - self._tolerance else wait

    def _match(self, camera: int, shot: Shot) -> list[Pair]:
        times = self._matcher.add(camera, shot.time)
        if times is None:
            return []
        partner = next((other for other in reversed(self._thermal) if other.time == times[THERMAL]), None)
        if partner is None:
            return []
        partner.matched = True
        if partner in self._unclaimed:
            self._unclaimed.remove(partner)
        place = next((i for i, (own, _) in enumerate(self._waiting) if own.time == times[VISIBLE]), None)
        if place is None:  # that frame has already gone on
            return []
        earlier = [self._release() for _ in range(place)]
        return [*earlier, self._pair(self._waiting.popleft()[0], partner)]

    def _release(self) -> Pair:
        """The oldest waiting frame, with the thermal image closest in time if that is fresh."""
        shot, _ = self._waiting.popleft()
        other = min(reversed(self._thermal), key=lambda thermal: abs(thermal.time - shot.time), default=None)
        fresh = other is not None and abs(other.time - shot.time) <= self.settings.max_image_age * SECOND
        return self._pair(shot, other if fresh else None)

    def _pair(self, visible: Shot | None, thermal: Shot | None) -> Pair:
        lead = visible or thermal
        assert lead is not None
        waited = lead.arrival - self._last_lead[1] if self._last_lead else 0
        usual = self.streams[THERMAL if visible is None else VISIBLE].period or SECOND // 30
        time = self._timeline.advance(lead.time, usual, waited + JUMP_AHEAD)
        self._last_lead = lead.time, lead.arrival
        self.count += 1
        return Pair((visible, thermal), self.count - 1, time / SECOND, self.intrinsics)
