"""The verifier on evidence alone, and fitting it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgbt_tracker_ros import create_tracker
from rgbt_tracker_ros.tracking.evidence import Evidence
from rgbt_tracker_ros.tracking.verifier import Thresholds, Verifier, probabilities
from rgbt_tracker_ros.training.verifier import CONFIDENCE_SIGNS, Examples, cross_entropy, fit

VERIFIER = Verifier.load()
USUAL = {name: 8 if "presence" in name else 0.04 if "outline" in name else 1.0 for name in Evidence._fields}
NONE = "colour vote rival_score claim doubt persistence distractor_score prediction_error abandoned"
PLAIN = Evidence(**USUAL | dict.fromkeys([*NONE.split(), "elsewhere", "second_look", "score_to_beat"], 0))
CLUTTER = {"score": 0.1, "long_term_score": 0.1, "first_score": 0.1, "colour": -0.3, "presence": -4}
BACK = PLAIN._replace(following=False, confirmed=False, doubt=1.8)
CHANGED = BACK._replace(following=True, doubt=2.6, long_term_score=0.4)
FAR = BACK._replace(elsewhere=True, nearness=0, path_nearness=0)


@pytest.mark.parametrize(
    ("evidence", "follow", "claim"),
    [
        (PLAIN, True, True),
        (PLAIN._replace(**CLUTTER), False, False),
        (PLAIN._replace(**CLUTTER | {"score": 0.9}), True, False),  # an occluder has the short-term filter
        (PLAIN._replace(inside=0.1), False, False),
        (BACK, True, True),
        (BACK._replace(**CLUTTER), False, False),
        (FAR, False, False),
        (FAR._replace(second_look=True), True, True),
        (FAR._replace(second_look=True, claim=1.0, distractor_score=1.0), False, False),
        (FAR._replace(second_look=True, presence=0), True, False),
        # Among look-alikes, a target that has only just vanished is not across the picture; later it may be.
        (FAR._replace(second_look=True, distractor_score=0.6), False, False),
        (FAR._replace(second_look=True, distractor_score=0.6, doubt=3.5), True, True),
        # A faint candidate is the target under a post, but a neighbour if it takes a jump to get there.
        (PLAIN._replace(score=0.45, recent_score=0.8), True, True),
        (PLAIN._replace(score=0.45, recent_score=0.8, nearness=0.05, path_nearness=0.05), False, False),
        # New looks are the target's once they have moved against the ground for a while.
        (CHANGED._replace(persistence=2.6), True, True),
        (CHANGED._replace(persistence=2.6, speed=0), True, False),
        (CHANGED._replace(persistence=1), True, False),
        (CHANGED._replace(persistence=2.6, doubt=3.2), True, False),  # it was out of sight in between
    ],
)
def test_verdicts(evidence, follow, claim):
    verdict = VERIFIER.judge(evidence)
    assert (verdict.follow, verdict.claim, verdict.update.confirmed) == (follow, claim, claim)


@given(st.sampled_from([PLAIN, BACK, FAR]), st.sampled_from(sorted(CONFIDENCE_SIGNS)), st.floats(-1e6, 1e6))
def test_each_piece_of_evidence_counts_only_one_way(evidence, name, value):
    rows = [evidence._replace(**{name: value + step}) for step in (0, CONFIDENCE_SIGNS[name])]
    less, more = probabilities(VERIFIER.model, np.array(rows, float))[:, 1]
    assert 0 <= less <= more <= 1


def test_an_ablation_is_a_copy():
    assert not Verifier(VERIFIER.model, Thresholds(claim=1.1)).judge(PLAIN).claim


def test_a_fit_recovers_the_odds_and_a_few_runs_move_an_earlier_model_less():
    rng = np.random.default_rng(0)

    def run():
        presence = rng.uniform(-6, 8, 200)
        evidence = np.array([PLAIN._replace(presence=value) for value in presence], float)
        return Examples("clip", evidence, (rng.logistic(size=200) < presence).astype(float), np.ones(200))

    runs, unseen = [run() for _ in range(30)], [run()]
    assert cross_entropy(fit(runs), unseen) < 0.3 < cross_entropy(VERIFIER.model, unseen)
    moves = [abs(fit(runs[:n], VERIFIER.model)["weights"] - VERIFIER.model["weights"]).sum() for n in (1, 30)]
    assert 0 < moves[0] < moves[1]


@pytest.mark.parametrize("setting", ["verifier", "regressor"])
@pytest.mark.parametrize("content", [None, b"", b"PK\x03\x04 cut", "other arrays", "a pickle"])
def test_a_file_that_is_no_model_is_refused_by_name(tmp_path, setting, content):
    path = tmp_path / "model.npz"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content:
        array = np.array([print], object) if content == "a pickle" else np.zeros(3)
        np.savez(path, low=array, stem=array)
    with pytest.raises(ValueError, match=r"model\.npz.*rgbt-tracker train"):
        create_tracker("bit", **{setting: path})
