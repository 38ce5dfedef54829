"""Video files as cameras and recorders leave them."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from recorded import BOX, command, frames, read_boxes, read_rows, truth

from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.recordings import open_recording
from rgbt_tracker_ros.recordings.video_writer import write_video


def encode(path, pictures, ticks=None, codec="libx264", pixels="yuv420p", rate=30, **container_options):
    """`ticks` are the pictures' times, in periods."""
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream(codec, rate)
        context = stream.codec_context
        (context.height, context.width), context.pix_fmt = pictures[0].shape[:2], pixels
        for tick, picture in zip(ticks or range(len(pictures)), pictures, strict=True):
            form = "bgr24" if picture.ndim == 3 else "gray" if picture.itemsize == 1 else "gray16le"
            frame = av.VideoFrame.from_ndarray(picture, format=form)
            frame.pts, frame.time_base = tick, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def ramp(path, ticks, rate=30, origin=0, **options):
    """A video whose brightness tells the time: 90 a second."""
    pictures = [np.full((48, 64, 3), round(90 * tick / rate), np.uint8) for tick in ticks]
    return encode(path, pictures, [origin + tick for tick in ticks], rate=rate, **options)


def told(picture):
    return pytest.approx(picture.mean() / 90, abs=0.06)  # compression costs a few grey levels


WITH_GAP = [*range(20), *range(40, 60)]


@pytest.mark.parametrize(
    ("name", "codec"), [("b.mp4", "libx264"), ("b.mkv", "libx264"), ("b.ts", "libx264"), ("b.avi", "ffv1")]
)
def test_a_gap_in_the_thermal_video_leaves_the_later_frames_paired(tmp_path, caplog, name, codec):
    recording = open_recording(
        ramp(tmp_path / "a.mp4", range(60)), ramp(tmp_path / name, WITH_GAP, codec=codec)
    )
    read = list(recording.frames())
    assert [frame.number for frame in read if frame.thermal is not None] == WITH_GAP
    assert all(frame.stamp == told(frame.thermal) for frame in read if frame.thermal is not None)
    assert len(recording) == 60 and len(caplog.messages) == 1


def test_rates_may_differ_and_vary(tmp_path):
    uneven = [*range(20), *range(20, 60, 4), 59]
    for visible, thermal, rate in (
        (range(59), range(20), 10),
        (range(60), uneven, 30),
        (uneven, range(60), 30),
    ):
        recording = open_recording(ramp(tmp_path / "a.mkv", visible), ramp(tmp_path / "b.mkv", thermal, rate))
        read = list(recording.frames(3))
        assert [frame.stamp for frame in read] == pytest.approx(np.divide(visible[3:], 30), abs=1e-3)
        assert [frame.thermal.mean() / 90 for frame in read] == pytest.approx(
            [f.stamp for f in read], abs=0.13
        )
        assert len(recording) == len(visible)


@pytest.mark.parametrize(
    ("ticks", "origin"), [(range(60), 42), (range(15, 60), 0)], ids=["own clock", "late"]
)
def test_a_first_time_is_a_late_start_only_if_the_files_end_together(tmp_path, ticks, origin):
    thermal = ramp(tmp_path / "b.mkv", ticks, origin=origin)
    read = list(open_recording(ramp(tmp_path / "a.mp4", range(60)), thermal).frames())
    assert [frame.number for frame in read if frame.thermal is not None] == list(ticks)
    assert read[-1].stamp == told(read[-1].thermal)


def test_the_thermal_video_carries_the_track_through_a_gap_in_the_visible_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = [*range(25), *range(25, 5, -1)]  # it turns back in the gap
    scene, kept = frames(26), [*range(15), *range(40, 45)]
    encode("a.mp4", [scene[path[tick]].visible for tick in kept], kept)
    encode("b.mp4", [scene[number].thermal for number in path])
    assert (
        command("track", "a.mp4", "b.mp4", "--box", BOX, "--video", "out.mp4", "--output", "boxes.csv") == 0
    )
    rows = read_rows(Path("boxes.csv"))
    assert [(int(row["frame"]), round(30 * float(row["stamp"]))) for row in rows] == list(enumerate(kept))
    assert iou(read_boxes(Path("boxes.csv")), [truth(path[tick]) for tick in kept]).min() > 0.6
    assert [round(30 * frame.stamp) for frame in open_recording("out.mp4").frames()] == kept


def test_a_stream_without_a_rate_takes_its_partners_or_is_refused(tmp_path):
    bare = ramp(tmp_path / "bare.mjpeg", range(20), 10, codec="mjpeg", pixels="yuvj420p")
    timed = ramp(tmp_path / "timed.h264", range(20), 10)
    for pair in ((bare, timed), (timed, bare)):
        *_, last = open_recording(*pair).frames()
        assert last.stamp == pytest.approx(1.9) and last.stamp == told(last.visible) == told(last.thermal)
    with pytest.raises(ValueError, match=r"bare.mjpeg states no frame rate.*ffmpeg -r"):
        open_recording(bare)


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [("b.mkv", "ffv1", "gray16le"), ("b.avi", "ffv1", "gray16le"), ("b.mov", "png", "gray16be")],
)
def test_sixteen_bits_are_kept(tmp_path, name, codec, pixels):
    counts = [7950 + frame.thermal.astype(np.uint16) for frame in frames(3)]
    read = open_recording(encode(tmp_path / name, counts, codec=codec, pixels=pixels)).frames()
    assert all(np.array_equal(frame.visible, stored) for frame, stored in zip(read, counts, strict=True))


def test_a_phones_video_is_turned_as_a_player_shows_it(tmp_path):
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[:16, :16] = 255
    data = bytearray(encode(tmp_path / "a.mp4", [picture] * 2).read_bytes())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, 0, 65536, 0, -65536, 0)  # 90° clockwise
    (tmp_path / "a.mp4").write_bytes(data)
    shown = next(open_recording(tmp_path / "a.mp4").frames()).visible
    assert shown.shape == (64, 48, 3) and shown[:16, -16:].mean() > 240


@pytest.mark.parametrize("share", [0.6, 0.9])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cut.mkv", {}),
        ("cut.mkv", {"live": "1"}),  # as a recorder leaves it when the power fails
        ("cut.avi", {}),
        ("cut.ts", {}),
        ("cut.mp4", {"movflags": "faststart"}),
        ("cut.mp4", {"movflags": "frag_every_frame+empty_moov"}),
    ],
)
def test_a_cut_file_gives_its_frames_and_is_then_reported(tmp_path, name, options, share):
    noise = list(np.random.default_rng(0).integers(0, 256, (12, 96, 128, 3), np.uint8))
    video = encode(tmp_path / name, noise, codec="mpeg4", **options)
    assert len(list(open_recording(video).frames())) == len(open_recording(video)) == 12
    video.write_bytes(video.read_bytes()[: int(video.stat().st_size * share)])
    for recording in (open_recording(video), open_recording(ramp(tmp_path / "a.mp4", range(12)), video)):
        read = []
        with pytest.raises(ValueError, match=f"{name} is truncated"):
            read.extend(recording.frames())
        assert 2 <= len(read) <= 12


@pytest.mark.parametrize(("name", "codec"), [("a.mpg", "mpeg2video"), ("a.wmv", "wmv2"), ("a.flv", "flv")])
def test_a_cut_is_reported_in_older_containers_too(tmp_path, name, codec):
    noise = list(np.random.default_rng(0).integers(0, 256, (12, 96, 128, 3), np.uint8))
    video = encode(tmp_path / name, noise, codec=codec)
    assert len(list(open_recording(video).frames())) == 12
    whole = video.read_bytes()
    for share in (0.55, 0.7, 0.9):
        video.write_bytes(whole[: int(len(whole) * share)])
        with pytest.raises(ValueError, match=f"{name} is truncated"):
            list(open_recording(video).frames())


def test_a_title_in_latin_1_does_no_harm(tmp_path):
    video = encode(tmp_path / "a.avi", [frame.visible for frame in frames(3)], codec="mpeg4")
    assert b"Lavf" in video.read_bytes()
    video.write_bytes(video.read_bytes().replace(b"Lavf", "café".encode("latin-1")))
    assert len(list(open_recording(video).frames())) == 3


def test_an_avi_that_was_never_closed_is_reported_only_if_it_is_cut(tmp_path):
    video = encode(tmp_path / "a.avi", [frame.visible for frame in frames(6)], codec="mpeg4")
    data = bytearray(video.read_bytes().rpartition(b"idx1")[0])
    for place in (4, data.index(b"movi") - 4):
        data[place : place + 4] = b"\xff" * 4
    video.write_bytes(data)
    assert len(list(open_recording(video).frames())) == 6
    video.write_bytes(data[:-5])
    with pytest.raises(ValueError, match="truncated"):
        list(open_recording(video).frames())


def test_written_video_is_h264_as_browsers_need_it(tmp_path):
    with write_video(tmp_path / "out.mp4", 29.97) as video:
        for _ in range(3):
            video.append(np.full((49, 65, 3), (200, 90, 30), np.uint8))
    with av.open(str(tmp_path / "out.mp4")) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 66, 50)
    data = (tmp_path / "out.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    recording = open_recording(tmp_path / "out.mp4")
    assert (len(recording), recording.rate) == (3, pytest.approx(29.97))
    assert next(recording.frames()).visible.mean((0, 1)) == pytest.approx((200, 90, 30), abs=4)
