"""Whatever a recorder, a power cut or a user left on disk gives every whole message."""

import os
import re
import resource
import shutil
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
from recorded import BOX, command, write_sequence
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from rgbt_tracker_ros import create_tracker
from rgbt_tracker_ros.cameras.topics import IMAGE
from rgbt_tracker_ros.recordings import find_sequences, open_recording
from rgbt_tracker_ros.recordings.bag_scan import zstd
from rgbt_tracker_ros.recordings.bag_types import ros2_types
from rgbt_tracker_ros.recordings.bag_writer import messages, write_bag
from rgbt_tracker_ros.recordings.layouts import open_bag

COUNT, TOPIC = 24, "/visible/image_raw"
PICTURES = np.random.default_rng(0).integers(1, 256, (COUNT, 240, 320), np.uint8)  # 1.8 MB: two chunks
ROS1_TYPES = get_typestore(Stores.ROS1_NOETIC)


def time_of(number):
    return 10**9 + number * 33_000_000


def serialized(number):
    image = messages.image(messages.header(time_of(number)), PICTURES[number])
    return bytes(ros2_types().serialize_cdr(image, IMAGE))


def record(folder, storage="mcap", compression="none", numbers=range(COUNT)):
    """The storage file of a new bag."""
    if storage == "ros1":
        writer = rosbag1.Writer(folder.with_suffix(".bag"))
        if compression != "none":
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(folder, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection(
            TOPIC, IMAGE, typestore=ROS1_TYPES if storage == "ros1" else ros2_types()
        )
        for number in numbers:
            data = serialized(number)
            writer.write(
                connection,
                time_of(number),
                ros2_types().cdr_to_ros1(data, IMAGE) if storage == "ros1" else data,
            )
    return writer.path if storage == "ros1" else next(folder.glob(f"{folder.name}.*"))


def numbers_in(path):
    """Of the frames that come out, each checked against its picture."""
    frames = list(open_recording(path).frames())
    numbers = [round((frame.stamp - 1) / 0.033) for frame in frames]
    assert all(np.array_equal(frame.visible, PICTURES[n]) for n, frame in zip(numbers, frames, strict=True))
    return numbers


def assert_whole(path):
    assert numbers_in(path) == list(range(COUNT))
    assert open_bag(path).fault == ""


def plain_mcap(path, order=range(COUNT)):
    """No chunks and no index, no ros2 profile, and a topic in another serialization."""

    def text(value):
        return struct.pack("<I", len(value)) + value.encode()

    records = [(1, text("") + text("")), (3, b"\1\0" + text(IMAGE) + text("ros2msg") + text(""))]
    records += [(3, b"\2\0" + text("Log") + text("jsonschema") + text("{}"))]
    records += [(4, b"\1\0\1\0" + text(TOPIC) + text("cdr") + text(""))]
    records += [(4, b"\2\0\2\0" + text("/log") + text("json") + text("")), (5, b"\2\0" + bytes(20) + b"{}")]
    records += [(5, struct.pack("<HIQQ", 1, 0, time_of(n), 0) + serialized(n)) for n in order]
    body = b"".join(struct.pack("<BQ", code, len(data)) + data for code, data in [*records, (2, bytes(20))])
    path.write_bytes(b"\x89MCAP0\r\n" + body + b"\x89MCAP0\r\n")
    return path


@pytest.mark.parametrize("tail", ["gone", "zeros"])
@pytest.mark.parametrize(
    ("storage", "compression"),
    [
        *(("mcap", mode) for mode in ("none", "storage", "message", "file")),
        *(("sqlite3", mode) for mode in ("none", "message", "file")),
        *(("ros1", mode) for mode in ("none", "lz4")),
        ("unchunked", None),
    ],
)
def test_a_cut_file_gives_its_whole_frames(tmp_path, storage, compression, tail):
    file = (
        plain_mcap(tmp_path / "a.mcap")
        if storage == "unchunked"
        else record(tmp_path / "run", storage, compression)
    )
    size = file.stat().st_size
    os.truncate(file, size * 85 // 100 // 4096 * 4096)
    if tail == "zeros":
        os.truncate(file, size)
    numbers = numbers_in(file)
    # 20 frames lie before the cut. A compressor's last block may hold up to two of them.
    assert numbers == list(range(len(numbers)))
    assert 20 - 2 * (compression in ("storage", "file", "lz4")) <= len(numbers) <= 20
    assert open_bag(file).fault.endswith(f"{file.name} is truncated")


def test_a_ros1_recorder_that_was_killed_leaves_an_open_chunk(tmp_path):
    data = bytearray(record(tmp_path / "run", "ros1").read_bytes())
    struct.pack_into("<Q", data, data.index(b"index_pos=") + 10, 0)
    struct.pack_into("<II", data, data.rindex(b"size=") + 5, 0, 0)
    (tmp_path / "run.bag.active").write_bytes(data[: data.index(PICTURES[-1].tobytes()) + 9])
    assert numbers_in(tmp_path / "run.bag.active") == list(range(COUNT - 1))


def test_messages_that_are_still_in_the_write_ahead_log_are_read(tmp_path):
    file = record(tmp_path / "run", "sqlite3", numbers=range(4))
    with closing(sqlite3.connect(file)) as database:
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=0")
        rows = [(time_of(number), serialized(number)) for number in range(4, COUNT)]
        database.executemany("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)", rows)
        database.commit()
        shutil.copytree(file.parent, tmp_path / "at power cut")
    assert_whole(tmp_path / "at power cut")


def test_a_damaged_chunk_costs_only_its_own_frames(tmp_path):
    file = record(tmp_path / "run", "mcap", "storage")
    file.write_bytes(
        file.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"oops", 2).replace(b"oops", b"\x28\xb5\x2f\xfd", 1)
    )
    bag = open_recording(file)
    assert [frame.number for frame in bag.frames()] == list(range(14))
    with pytest.raises(ValueError, match=r"run\.mcap is damaged"):
        list(bag.messages())


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
@pytest.mark.parametrize("listed", [True, False])
def test_splits_play_in_order_and_those_cut_or_missing_are_named(tmp_path, storage, listed):
    (folder := tmp_path / "run").mkdir()
    files = [record(tmp_path / f"run_{n}", storage, numbers=(2 * n, 2 * n + 1)) for n in range(12)]
    files = [file.rename(folder / file.name) for file in files]
    if listed:
        names = [file.name for file in files]
        (folder / "metadata.yaml").write_text(
            f"rosbag2_bagfile_information: {{relative_file_paths: {names}}}"
        )
    files[3].unlink()
    os.truncate(files[10], files[10].stat().st_size * 3 // 4)
    os.truncate(files[11], 0)
    assert [n for n in numbers_in(folder) if n != 20] == [n for n in range(20) if n not in (6, 7)]
    assert open_bag(folder).fault.endswith(
        f"{files[10].name} is truncated, {files[11].name} is truncated, {files[3].name} is missing"
    )


@pytest.mark.parametrize(("storage", "compression"), [("sqlite3", "message"), ("mcap", "file")])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (r"storage_identifier: .*", 'storage_identifier: ""'),
        (r"version: 8", "version: 99"),
        (r"message_count: \d+", "message_count: 0"),
        (r"run\.", "renamed."),
        (r"(?s).*", ""),
        (r"(?s).+", "\0\0{: ["),
    ],
)
def test_the_metadata_cannot_hide_a_sound_file(tmp_path, storage, compression, old, new):
    metadata = record(tmp_path / "run", storage, compression).with_name("metadata.yaml")
    metadata.write_text(re.sub(old, new, metadata.read_text()))
    assert_whole(tmp_path / "run")


@pytest.mark.parametrize(
    ("storage", "name"),
    [
        ("ros1", "a.BAG"),
        ("ros1", "a.bag.active"),
        ("sqlite3", "a.db3.zstd"),
        ("mcap", "a.db3"),
        ("mcap", "a"),
    ],
)
def test_a_file_is_known_by_its_content(tmp_path, storage, name):
    data = record(tmp_path / "run", storage).read_bytes()
    (tmp_path / name).write_bytes(zstd.compress(data) if name.endswith("zstd") else data)
    assert_whole(tmp_path / name)


def test_an_mcap_file_from_another_writer_is_read(tmp_path):
    assert_whole(plain_mcap(tmp_path / "a.mcap"))


def test_a_folder_that_lost_its_metadata_is_still_one_sequence(tmp_path):
    record(tmp_path / "run").with_name("metadata.yaml").unlink()
    assert [sequence.path for sequence in find_sequences(tmp_path)] == [tmp_path / "run"]


def test_only_a_damaged_file_is_called_damaged(tmp_path):
    (tmp_path / "a.mcap").write_text("<html>Please sign in to download</html>")
    with pytest.raises(ValueError, match=r"a\.mcap is damaged or is no MCAP"):
        open_recording(tmp_path / "a.mcap")
    with pytest.raises(ValueError, match="no message was recorded"):
        open_recording(record(tmp_path / "empty", "sqlite3", numbers=()))


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
@pytest.mark.parametrize("name", ["flight #3", "what?mode=ro", "100%25", os.fsdecode(b"caf\xe9")])
def test_any_path_is_written_and_read(tmp_path, storage, name):
    with write_bag(tmp_path / name / name, storage) as write:
        for number, picture in enumerate(PICTURES):
            write(TOPIC, messages.image(messages.header(time_of(number)), picture), time_of(number))
    assert_whole(tmp_path / name / name)
    assert len(list(tmp_path.rglob("*"))) == 4, "two folders, the storage file and the metadata"


@pytest.mark.parametrize("words", ["convert", "convert --storage mcap", f"track --box {BOX} --bag"])
def test_a_full_disk_is_named_and_leaves_nothing(tmp_path, capsys, words):
    name, *options = words.split()
    walk, limits = write_sequence(tmp_path / "walk"), resource.getrlimit(resource.RLIMIT_FSIZE)
    create_tracker().warm_up()  # Numba writes its cache
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
    try:
        status = command(name, walk, *options, tmp_path / "bag")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert re.search(r"cannot write .*bag: .*make room", capsys.readouterr().err)
    assert list(tmp_path.iterdir()) == [walk]
