"""Results through each kind of message class, and back."""

import numpy as np
import pytest

from rgbt_tracker_ros import Box, Result, State, Weights
from rgbt_tracker_ros.cameras.decoding import decode
from rgbt_tracker_ros.core.result import LayerWeights
from rgbt_tracker_ros.messages import IDLE, Messages, read_result

# Whole numbers and NumPy scalars are what rclpy would serialise as garbage.
RESULT = Result(
    box=Box(5, np.float32(6.5), np.int64(40), 60.0),
    state=State.COASTING,
    confidence=np.float32(0.25),
    weights=Weights(1, np.float32(0), (LayerWeights(*np.float32([0.25, 0.75, 0.5, 0.5])),)),
    reason="hidden",
    thermal_box=Box(1, 2, 3, 4),
    velocity=(np.float32(-3), 2),
)


@pytest.fixture(params=["rclpy", "rosbags"])
def wire(request):
    """The builder, and a function that serialises a message and reads it back."""
    if request.param == "rosbags":
        pytest.importorskip("rosbags")
        from rgbt_tracker_ros.recordings.bag_types import message_class, ros2_types

        store = ros2_types()
        return Messages(message_class), lambda m: store.deserialize_cdr(
            store.serialize_cdr(m, m.__msgtype__), m.__msgtype__
        )
    pytest.importorskip("rgbt_tracker_ros.msg", reason="needs the built interfaces")
    from rclpy.serialization import deserialize_message, serialize_message

    from rgbt_tracker_ros.nodes.outputs import messages

    return messages, lambda message: deserialize_message(serialize_message(message), type(message))


def test_a_result_survives_the_wire(wire):
    messages, carry = wire
    header = messages.header(np.int64(1_800_000_000_123_456_789), "eye")
    target = carry(messages.target(header, np.int64(7), RESULT))
    assert read_result(target, carry(messages.fusion_weights(header, RESULT.weights))) == RESULT
    assert (target.id, target.header.stamp.nanosec, target.header.frame_id) == (7, 123_456_789, "eye")
    assert read_result(carry(messages.target(header, 7, None))) is None


def test_the_states_have_the_numbers_of_the_message(wire):
    messages, _ = wire
    target = messages.target(messages.header(0), 0, None)
    assert target.IDLE == IDLE
    assert [getattr(target, state.name) for state in State] == list(State)


def test_every_target_is_in_the_array_in_order(wire):
    messages, carry = wire
    results = {3: RESULT, np.int64(8): RESULT.as_lost("gone")}
    array = carry(messages.targets(messages.header(5, "eye"), results))
    assert [(target.id, target.state) for target in array.targets] == [(3, State.COASTING), (8, State.LOST)]
    assert all(target.header == array.header for target in array.targets)


@pytest.mark.parametrize("shape", [(20, 33), (20, 33, 3)])
@pytest.mark.parametrize("kind", ["u1", "u2", "f4", "i2", "f8"])
def test_an_image_survives_the_wire(wire, shape, kind):
    messages, carry = wire
    image = np.random.default_rng(0).integers(0, 256, shape).astype(kind)[:, ::-1]
    np.testing.assert_array_equal(decode(carry(messages.image(messages.header(0), image))), image)
