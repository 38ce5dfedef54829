"""H.264 and H.265 topics."""

import sqlite3
from contextlib import closing
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
import pytest
from recorded import BOX, command, frames, read_boxes, truth
from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from rgbt_tracker_ros.cameras.decoding import Unreadable, decode
from rgbt_tracker_ros.cameras.stream import stamp_of
from rgbt_tracker_ros.cameras.topics import COMPRESSED_IMAGE, COMPRESSED_VIDEO, FFMPEG_PACKET
from rgbt_tracker_ros.cameras.video_frames import frame_to_array
from rgbt_tracker_ros.cameras.video_packets import PacketDecoder
from rgbt_tracker_ros.core.geometry import Box, iou
from rgbt_tracker_ros.recordings import open_recording
from rgbt_tracker_ros.recordings.bag_types import message_class
from rgbt_tracker_ros.recordings.bag_writer import messages, write_bag

FRAMES, GOP, PERIOD = frames(36), 12, 33_000_000


@cache
def encoded(encoder, b_frames):
    """Each packet's picture number and data, in the order sent."""
    context = av.CodecContext.create(encoder, "w")
    context.width, context.height, context.pix_fmt, context.time_base = 160, 120, "yuv420p", Fraction(1, 30)
    options = f"keyint={GOP}:scenecut=0:bframes={b_frames}:b-adapt=0:open-gop=0:repeat-headers=1:qp=12"
    context.options = {f"{encoder[3:]}-params": options + ":log-level=none" * (encoder == "libx265")}
    packets = []
    for number, _, visible, _ in FRAMES:
        frame = av.VideoFrame.from_ndarray(visible, format="bgr24")
        frame.pts = number
        packets += context.encode(frame)
    return [(packet.pts, bytes(packet)) for packet in [*packets, *context.encode(None)]]


def packet(kind, name, number, data):
    header, data = messages.header(10**9 + number * PERIOD, "eye"), np.frombuffer(data, np.uint8)
    fields = {
        FFMPEG_PACKET: {"header": header, "encoding": name, "pts": number},
        COMPRESSED_VIDEO: {"timestamp": header.stamp, "frame_id": "eye", "format": name},
        COMPRESSED_IMAGE: {"header": header, "format": name},
    }
    return message_class(kind)(data=data, **fields[kind])


def play(packets, kind=FFMPEG_PACKET, name="h264"):
    """The numbers of the pictures, each checked against its frame, and the faults."""
    decoder = PacketDecoder()
    outputs = [
        image for number, data in packets for image in decoder.decode(packet(kind, name, number, data))
    ]
    numbers, faults = [], set()
    for image in outputs + decoder.flush():
        if isinstance(image, Unreadable):
            faults.add(image.fault)
            continue
        numbers.append((stamp_of(image.header.stamp) - 10**9) // PERIOD)
        assert image.header.frame_id == "eye"
        assert np.abs(decode(image).astype(int) - FRAMES[numbers[-1]].visible).mean() < 5
    return numbers, " ".join(faults)


@pytest.mark.parametrize(
    ("encoder", "kind", "name"),
    [
        *(("libx264", FFMPEG_PACKET, name) for name in ("libx264", "h264_nvenc", "h264;yuv420p;bgr8;rgb8")),
        *(("libx265", FFMPEG_PACKET, name) for name in ("libx265", "hevc_vaapi", "hevc;nv12;bgr8;bgr8")),
        ("libx264", COMPRESSED_VIDEO, "h264"),
        ("libx265", COMPRESSED_VIDEO, "h265"),
        ("libx264", COMPRESSED_IMAGE, "h264"),
    ],
)
def test_each_picture_keeps_its_own_header(encoder, kind, name):
    assert play(encoded(encoder, 2), kind, name) == (list(range(36)), "")


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_a_stream_joined_late_says_what_it_waits_for(encoder):
    numbers, faults = play(encoded(encoder, 2)[1:], name=encoder)
    assert numbers == list(range(GOP, 36))
    assert "key frame" in faults


@pytest.mark.parametrize(
    ("encoder", "kind", "b_frames"),
    [("libx264", COMPRESSED_VIDEO, 0), ("libx264", FFMPEG_PACKET, 2), ("libx265", FFMPEG_PACKET, 0)],
)
@pytest.mark.parametrize("lost", [{16}, {12, 13}])
def test_no_smeared_picture_follows_a_lost_packet(encoder, kind, b_frames, lost):
    numbers, _ = play(
        [p for place, p in enumerate(encoded(encoder, b_frames)) if place not in lost], kind, encoder
    )
    assert {*range(min(lost) - b_frames), *range(2 * GOP, 36)} <= set(numbers)


def test_parameter_sets_may_come_in_a_message_of_their_own():
    packets = []
    for number, data in encoded("libx264", 0):
        key = max(0, data.find(b"\0\0\1\x65"))
        packets += [(number, data[:key]), (number, data[key:])]
    assert play(packets, COMPRESSED_VIDEO)[0] == list(range(36))


def test_garbage_and_unknown_codecs_are_faults():
    assert "'wavelets' is unknown" in play([(0, b"1234")], name="wavelets")[1]
    rng = np.random.default_rng(0)
    noise = [(number - 20, b"\0\0\1" * (number % 2) + rng.bytes(200)) for number in range(20)]
    assert play(noise + encoded("libx264", 0))[0] == list(range(36))


def test_deep_grey_frames_keep_their_counts():
    counts = np.random.default_rng(0).integers(1000, 9000, (18, 34), np.uint16)
    for name in ("gray16le", "gray16be"):
        assert np.array_equal(frame_to_array(av.VideoFrame.from_ndarray(counts, format=name)), counts)


@pytest.mark.parametrize(
    ("encoder", "kind", "topic"),
    [("libx264", FFMPEG_PACKET, "/eo/image_raw/ffmpeg"), ("libx265", COMPRESSED_VIDEO, "/front/video")],
)
def test_the_box_is_in_the_video_cameras_image(tmp_path, encoder, kind, topic):
    with write_bag(tmp_path / "bag") as write:
        for place, (number, data) in enumerate(encoded(encoder, 2)):
            time, small = 10**9 + place * PERIOD, cv2.resize(FRAMES[place].thermal, (80, 60))
            write(topic, packet(kind, encoder, number, data), time)
            write("/boson/image_raw", messages.image(messages.header(time), small), time)
    with closing(sqlite3.connect(tmp_path / "bag" / "bag.db3")) as database:
        database.executescript("DROP TABLE message_definitions")  # as on Humble
    assert command("track", tmp_path / "bag", "--box", BOX, "--output", tmp_path / "out.csv") == 0
    boxes = read_boxes(tmp_path / "out.csv")
    assert len(boxes) == 36
    assert min(iou(Box(*box), truth(number)) for number, box in enumerate(boxes)) > 0.6


def test_a_ros1_bag_is_read_by_its_own_definition_from_its_first_key_frame(tmp_path):
    store = get_typestore(Stores.ROS1_NOETIC)
    fields = "Header header\nint32 img_width\nint32 img_height\nstring encoding\n"
    fields += "uint64 pts\nuint8 flags\nuint8[] data"
    store.register(get_types_from_msg(fields, FFMPEG_PACKET))
    with rosbag1.Writer(tmp_path / "a.bag") as writer:
        connection = writer.add_connection("/eo/image/ffmpeg", FFMPEG_PACKET, typestore=store)
        for number, data in encoded("libx264", 0)[5:]:
            time = 10**9 + number * PERIOD
            header = store.types["std_msgs/msg/Header"](number, messages.header(time).stamp, "eye")
            message = store.types[FFMPEG_PACKET](
                header, 160, 120, "libx264", number, 0, np.frombuffer(data, np.uint8)
            )
            writer.write(connection, time, store.serialize_ros1(message, FFMPEG_PACKET))
    first, *rest = open_recording(tmp_path / "a.bag").frames()
    assert (first.stamp, len(rest)) == ((10**9 + GOP * PERIOD) / 1e9, 35 - GOP)
    assert np.abs(first.visible.astype(int) - FRAMES[GOP].visible).mean() < 5
