"""What is known of a candidate and of its track, as one flat record that can be logged and fitted."""

from __future__ import annotations

from typing import NamedTuple

FULL_PRESENCE = 12.0  # what the box regressor usually gives a first view itself


class Evidence(NamedTuple):
    """A score is 1 for the target's usual one, and about 0.2 for clutter. Distances are in target sizes."""

    # the candidate's looks
    score: float  # against the target's latest looks
    long_term_score: float  # against looks that an occluder has no time to corrupt
    first_score: float  # against the first view alone
    colour: float  # the colour histogram's part in the first two
    first_colour: float  # the Bhattacharyya coefficient against the first view
    vote: float  # a classifier's part in the score
    presence: float  # the box regressor's log odds that it is the target
    outline_error: float  # how unsure the regressor is of its edges
    first_presence: float  # the same two, from the first view alone, which no drift corrupts
    first_outline_error: float
    rival_score: float  # the long-term score of the next best object in its window
    # its place
    inside: float  # the share of its box that is in the image
    nearness: float  # to the prediction, from 0 to 1
    path_nearness: float  # to where the target was heading when it was last confirmed
    claim: float  # the score of a look-alike that should be nearer to it than the target should
    # the track
    following: bool  # it followed a candidate on the last frame
    confirmed: bool  # that candidate was known to be the target
    doubt: float  # log(1 + tenths of a second since that was so)
    persistence: float  # log(1 + tenths of a second for which it has followed one thing in doubt)
    maturity: float  # 0 at the start, and 1 after a few seconds
    distractor_score: float  # of the best look-alike met lately
    prediction_error: float  # lately
    speed: float  # log(1 + distance a second), against the ground
    abandoned: float  # the box stands still and is unlike the first view, as when the target has driven out
    # running means over what the track has followed
    recent_score: float
    usual_first_score: float
    usual_presence: float
    usual_first_presence: float
    usual_first_outline_error: float
    # a re-detection
    elsewhere: bool = False  # it is not where the track leads
    second_look: bool = False  # it was a candidate on the last frame too
    score_to_beat: float = 0.0  # the long-term score of what the track follows meanwhile
