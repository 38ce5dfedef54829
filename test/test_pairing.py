import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgbt_tracker_ros.cameras.pairing import Pairer, PairingSettings
from rgbt_tracker_ros.cameras.status import timing_of
from rgbt_tracker_ros.cameras.stream import SECOND

TOPICS = ("/rgb/image", "/ir/image")


def camera(index, rate=30, start=0.0, end=3.0, delay=0.0, stamp=lambda time: 100 + time):
    """Arrival, camera, stamp, and as the message the true time of the picture."""
    times = np.arange(round(start * rate), round(end * rate)) / rate
    return [(time + delay + index * 1e-4, index, stamp(time), time) for time in times]


class Run:
    """Plays cameras to a pairer, with a timer as a node has one."""

    def __init__(self, *cameras, delay_known=False, **settings):
        pairer, self.pairs, self.waits, self.advice = Pairer(PairingSettings(**settings)), [], [], {}
        for arrival, index, stamp, message in sorted(event for events in cameras for event in events):
            now = round(arrival * SECOND)
            while pairer.deadline is not None and pairer.deadline < now:
                self._note(pairer.deadline, pairer.poll(pairer.deadline))
            delay = round((arrival - message) * SECOND) if delay_known else 0
            self._note(now, pairer.add(index, message, round(stamp * SECOND), now, delay))
            if arrival > 0.2:
                self.advice |= {str(f): text for f, text in timing_of(pairer, TOPICS, now).advice.items()}
        self._note(now, pairer.poll(np.inf))
        self.times = [tuple(shot and shot.message for shot in pair.shots) for pair in self.pairs]
        self.together = sum(visible == thermal for visible, thermal in self.times)

    def _note(self, now, pairs):
        self.pairs += pairs
        self.waits += [(now - pair.lead.arrival) / SECOND for pair in pairs]


@pytest.mark.parametrize("delays", [(0, 0), (0.04, 0), (0, 0.04), (0.2, 0)])
@pytest.mark.parametrize("rate", [9, 30, 60])
def test_frames_of_one_instant_meet_whichever_comes_first(rate, delays):
    run = Run(camera(0, rate, delay=delays[0]), camera(1, rate, delay=delays[1]))
    assert run.together == len(run.pairs) == 3 * rate


def test_one_lost_frame_does_not_shift_later_pairs():
    visible = camera(0, 60)
    del visible[50]
    assert Run(visible, camera(1, 60)).together == 179


@pytest.mark.parametrize("rate", [8.7, 15, 27])
def test_a_slow_thermal_camera_does_not_slow_the_output(rate):
    run = Run(camera(0), camera(1, rate))
    assert [visible for visible, _ in run.times] == [event[3] for event in camera(0)]
    assert all(abs(visible - thermal) < 1.4 / rate for visible, thermal in run.times)
    assert np.median(run.waits) < 0.01
    assert max(run.waits) <= 0.05
    assert not run.advice


def test_a_stopped_thermal_camera_is_neither_awaited_nor_used_stale():
    run = Run(camera(0, end=5), camera(1, end=1), camera(1, start=3, end=5))
    assert len(run.pairs) == 150
    assert all(thermal is None for _, thermal in run.times[40:90])
    assert max(run.waits[40:90]) == 0
    assert run.together >= 89
    assert "/ir/image has stopped" in run.advice["thermal silent"]


def test_thermal_frames_lead_while_the_visible_camera_is_silent():
    run = Run(camera(0, end=1), camera(0, start=2), camera(1))
    assert [pair.lead.message for pair in run.pairs] == [event[3] for event in camera(0)]
    assert all(visible is None for visible, _ in run.times[30:60])
    assert max(run.waits[40:60]) == 0


def test_a_clock_offset_is_measured_and_the_advice_cures_it():
    cameras = camera(0), camera(1, stamp=lambda time: 100 + time - 0.6)
    advice = Run(*cameras).advice["clock offset"]
    assert "/ir/image are 0.600 s behind" in advice
    cured = Run(*cameras, thermal_offset=float(advice.split("thermal_offset to ")[1]))
    assert cured.together == 90
    assert not cured.advice


@pytest.mark.parametrize("offset", [-95, 1.7e9])
def test_cameras_on_unrelated_clocks_pair_by_arrival(offset):
    run = Run(camera(0), camera(1, stamp=lambda time: 100 + time + offset))
    assert len(run.pairs) == 90
    assert run.together >= 80
    assert list(run.advice) == ["clock offset"]


@pytest.mark.parametrize("value", [0, 55])
@pytest.mark.parametrize("faulty", [[0], [1], [0, 1]])
def test_stamps_that_are_zero_or_stand_still_pair_by_arrival(faulty, value):
    run = Run(*(camera(i, stamp=lambda _: value) if i in faulty else camera(i) for i in (0, 1)))
    assert len(run.pairs) == 90
    assert run.together >= 87
    assert len(run.advice) == len(faulty)
    assert all(TOPICS[i] in text for i, text in zip(faulty, run.advice.values(), strict=True))
    assert run.pairs[-1].time == pytest.approx(89 / 30, abs=0.1)


@pytest.mark.parametrize("delays", [(0, 0), (0.01, 0)])
def test_each_pass_of_a_looping_bag_pairs_in_full(delays):
    run = Run(*(camera(i, end=9, delay=delays[i], stamp=lambda time: 100 + time % 3) for i in (0, 1)))
    assert run.together == len(run.pairs) == 270
    assert np.allclose(np.diff([pair.time for pair in run.pairs]), 1 / 30)
    assert "jumped by -2.967 s" in run.advice["visible time jump"]


@pytest.mark.parametrize("stray", [0, 1, 101.2, 102, 2e9])
@pytest.mark.parametrize("faulty", [0, 1])
def test_a_stray_stamp_costs_a_few_frames(faulty, stray):
    run = Run(camera(1 - faulty), camera(faulty, stamp=lambda time: stray if time == 1 else 100 + time))
    assert run.together >= 87
    assert run.pairs[-1].time < 5, "a track's time limits must not run out"


def test_an_overtaken_frame_is_dropped_so_that_stamps_rise():
    visible = camera(0)
    visible[40] = (visible[41][0] + 0.001, *visible[40][1:])
    run = Run(visible, camera(1))
    assert len(run.pairs) == 89
    assert (np.diff([pair.lead.stamp for pair in run.pairs]) > 0).all()


STEPS = st.sampled_from([0, 0.001, 0.02, 0.033, 0.3, 5])


@given(st.lists(st.tuples(st.integers(0, 1), STEPS, STEPS | st.sampled_from([-0.01, -3, 1e9])), max_size=80))
def test_any_traffic_gives_rising_time_and_each_visible_frame_at_most_once(traffic):
    pairer, pairs, arrival, stamps = Pairer(PairingSettings()), [], 0, [SECOND, SECOND]
    for number, (index, wait, step) in enumerate(traffic):
        arrival += round(wait * SECOND)
        stamps[index] = max(0, stamps[index] + round(step * SECOND))
        pairs += pairer.add(index, number, stamps[index], arrival)
    pairs += pairer.poll(np.inf)
    visible = [pair.shots[0].message for pair in pairs if pair.shots[0]]
    assert visible == sorted(set(visible))
    assert len(visible) == pairer.streams[0].received - pairer.streams[0].overtaken
    assert (np.diff([pair.time for pair in pairs]) > 0).all()
    assert all(abs(pair.skew or 0) <= 0.25 for pair in pairs)


def test_a_late_thermal_frame_never_leads_after_a_later_output():
    run = Run(camera(0, end=1), camera(1, end=2, delay=0.1))
    assert np.allclose(np.diff([pair.lead.message for pair in run.pairs]), 1 / 30)


def jittered(time, spread=0.003):
    return 100 + time + spread * np.sin(1000 * time)


@pytest.mark.parametrize("share", [0.25, 0.65, 0.85])
def test_lost_images_are_counted_from_the_gaps_in_their_stamps(share):
    rng = np.random.default_rng(0)
    visible = [event for event in camera(0, end=20, delay=0.1, stamp=jittered) if rng.random() > share]
    text = Run(visible, camera(1, end=20)).advice["visible lossy"]
    assert "/rgb/image" in text
    assert int(text.partition("%")[0]) == pytest.approx(100 * share, abs=10)


@pytest.mark.parametrize(
    "thermal",
    [
        camera(1, end=2) + camera(1, start=2.8, end=6),
        camera(1, end=3) + camera(1, 15, start=3, end=6),
        camera(1, end=6, stamp=lambda time: jittered(time, 0.015)),
    ],
    ids=["shutter", "new rate", "jitter"],
)
def test_other_gaps_are_not_taken_for_losses(thermal):
    assert "thermal lossy" not in Run(camera(0, end=6), thermal).advice


@pytest.mark.parametrize("delay_known", [False, True])
@pytest.mark.parametrize("stall", [0.4, 2.6])
def test_images_that_come_in_bursts_get_no_advice_on_clocks(stall, delay_known):
    held = [((time // stall + 1) * stall + time / 1000, *rest) for time, *rest in camera(0, end=8)]
    run = Run(held, camera(1, end=8), delay_known=delay_known)
    assert "clock offset" not in run.advice
    if delay_known:
        assert "late" in run.advice["visible late"]
        assert (np.diff([pair.lead.stamp for pair in run.pairs]) > 0).all()


def test_a_visible_camera_that_comes_just_after_its_partner_takes_the_lead_back():
    pairer, period = Pairer(PairingSettings()), SECOND // 30
    for frame in range(1, 21):
        pairer.add(1, "thermal", frame * period, frame * period)
    (pair,) = pairer.add(0, "visible", 20 * period, 20 * period + 1000, delay=1000)
    assert [shot.message for shot in pair.shots] == ["visible", "thermal"]
