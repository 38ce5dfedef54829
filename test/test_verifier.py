"""The verifier, on evidence alone."""

import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgbt_tracker_ros.tracking.verifier import Evidence, Verifier

PLAIN = Evidence(1.0, 1.0, 1.0, 0.0, 1.0, 1.0, 1.0, False, 50, True, True, 0.03, 1.0, 0.2, 0.02)
BACK = PLAIN._replace(following=False, confirmed=False, doubt_time=0.5, score=0.6, long_term_score=0.6)


@pytest.mark.parametrize(
    ("evidence", "follow", "confirmed"),
    [
        (PLAIN, True, True),
        (PLAIN._replace(score=0.4), False, False),  # a plunge: it has vanished
        (PLAIN._replace(long_term_score=0.1), True, False),  # an occluder has taken the short-term filter
        (PLAIN._replace(inside=0.1), False, False),
        (BACK, True, True),
        (BACK._replace(path_nearness=0.0), True, False),
        (BACK._replace(near_distractor=True), True, False),
        (BACK._replace(looks=1, long_term_score=1.0), True, False),
        (BACK._replace(looks=2, long_term_score=1.0, path_nearness=0.0), True, True),
        (BACK._replace(looks=2, long_term_score=1.0, path_nearness=0.0, distractor_score=1.0), True, False),
    ],
)
def test_verdicts(evidence, follow, confirmed):
    verdict = Verifier().judge(evidence)
    assert (verdict.follow, verdict.update.confirmed) == (follow, confirmed)


@given(st.floats(-1, 3), st.floats(-1, 3), st.booleans())
def test_confidence_and_weight_are_shares_that_rise_with_the_score(score, long_term_score, confirmed):
    evidence = (PLAIN if confirmed else BACK)._replace(score=score, long_term_score=long_term_score)
    low, high = Verifier().judge(evidence), Verifier().judge(evidence._replace(score=score + 0.2))
    assert 0 <= low.confidence <= high.confidence <= 1
    assert 0 <= low.update.weight <= high.update.weight <= 1


def test_an_ablation_is_a_copy():
    assert dataclasses.replace(Verifier(), plunge=0).judge(PLAIN._replace(score=0.4)).follow
