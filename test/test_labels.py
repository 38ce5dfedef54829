import contextlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorded import command

from rgbt_tracker_ros.recordings import find_sequences
from rgbt_tracker_ros.recordings.labels import read_labels

BOXES = [[1, 2.5, 30, 40], [5, 6, 70.25, 80]]


def read(folder, text):
    (folder / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labels([folder / "labels.csv"])


@pytest.mark.parametrize(
    "text",
    [
        "1,2.5,30,40\n5,6,70.25,80",
        "\ufeff1,2.5,30,40\r\n5,6,70.25,80\r\n",
        "1 2.5  30 40 \r5\t6\t70.25\t80\r",
        "1, 2.5, 30, 40,\n\n,,,\n5,\t6,\t70.25,\t80,\n\n",
        "1;2,5;30;40\n5;6;70,25;80\n",
        "1;2.500;30;40\n5;6;70.250;80\n",
        '"1","2,5","30","40"\n"5","6","70.25","80"\n',
        "Run 7, 3 May 2024\n\nX,Y,Width (px),Height (px)\n1,2.5,30,40\n# a note\n5,6,70.25,80\n",
        "# x y w h\n1 2.5 30 40\n5 6 70.25 80\n",
        'h,w,note,y,x,Frame\n80,70.25,"left, then gone",6,5,1\n40,30,,2.5,1,0\n',
        "x,y,w,h,note\n1,2.5,30,40,dark; smoke\n5,6,70.25,80,a|b\n",
        "x1,y1,x2,y2\n1,2.5,31,42.5\n5,6,75.25,86\n",
        "x1,y1,x2,y2,x3,y3,x4,y4\n1,2.5,31,2.5,31,42.5,1,42.5\n5,6,75.25,6,75.25,86,5,86\n",
        "cx,cy,w,h\n16,22.5,30,40\n40.125,46,70.25,80\n",
        "1 2.5 31 2.5 31 42.5 1 42.5\n5 6 75.25 6 75.25 86 5 86\n",
    ],
)
def test_every_spelling_gives_the_same_labels(tmp_path, text):
    labels = read(tmp_path, text)
    assert labels.keys.tolist() == [0, 1]
    assert labels.boxes[:, 0].tolist() == BOXES


def test_sparse_stamps_and_absent_stretches(tmp_path):
    labels = read(tmp_path, "stamp,x,y,w,h\n10.0,,,,\n10.5,1,2,3,4\n11.0,0,0,0,0\n12\n")
    assert labels.stamped and labels.present.tolist() == [False, True, False, False]
    assert labels.first == (10.5, (1, 2, 3, 4))
    assert (labels.row_at(0, 10.503), labels.row_at(0, 10.533)) == (1, None)


@pytest.mark.parametrize("stamp", ["1700000000,500", "1700000000500", "1700000000500000000"])
def test_stamps_in_smaller_units_become_seconds(tmp_path, stamp):
    labels = read(tmp_path, f"timestamp;x;y;w;h\n-;px;px;px;px\n{stamp};1;2;3;4\n")
    assert labels.keys[0] == pytest.approx(1700000000.5, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("1,2,3,4\n1,2,3\n", "line 2: 3 numbers"),
        ("1,oops,3,4\n1,2,3,4\n", "line 1: 'oops' is not a number"),
        ("x,y,w,h\n1,2,3,4\n1,,3,4\n", "line 3: a box needs four numbers"),
        ("#DIV/0!,2,3,4\n1,2,3,4\n", "line 1: '#DIV/0!' is not a number"),
        ("frame,x,y,w\n1,2,3,4\n", "has the columns frame,x,y,w;"),
        ("0,1,2,3,4\n", "5 columns"),
        ("1\t2\t1,234\t4\n", "decimals or thousands"),
        ("1;2,5;3;4\n1.136;2;3;4\n", "line 2: the mark between 1 and 136"),
        ("frame,x,y,w,h\n3,1,2,3,4\n3,5,6,7,8\n", "line 3 repeats a frame"),
        ("frame,x,y,w,h\n0.5,1,2,3,4\n", "whole frame number"),
        ("1,2,3,4\n".encode("utf-16"), "save it as UTF-8"),
        ("1," * 10_000, "longer than"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=f"labels.csv.*{cause}"):
        read(tmp_path, text)


CELLS = st.sampled_from(
    ["1", "2.5", "-3", "nan", "inf", "1e999", "", '"', "x", "y", "w", "h", "frame", "stamp", "#"]
)
ROWS = st.builds(str.join, st.sampled_from(",; \t|"), st.lists(CELLS, max_size=9))


@given(st.binary(max_size=80) | st.lists(ROWS | st.just("frame,x,y,w,h"), max_size=5).map("\n".join))
def test_any_bytes_give_labels_or_a_value_error(tmp_path_factory, text):
    with contextlib.suppress(ValueError):
        labels = read(tmp_path_factory.getbasetemp(), text)
        assert labels.boxes.shape == (len(labels.keys), 1, 4)
        assert (np.diff(labels.keys) > 0).all() and not np.isinf(labels.boxes).any()


def labelled(folder, text, size=(640, 480)):
    (folder / "visible").mkdir()
    cv2.imwrite(str(folder / "visible" / "0.png"), np.zeros(size[::-1], np.uint8))
    (folder / "person.csv").write_text(text)
    return find_sequences(folder)[0].load()[1]


@pytest.mark.parametrize(
    "text",
    [
        "frame,enabled,rotation,x,y,width,height,time\n1,True,0,50,25,12.5,10,0.033",
        "x,y,width,height,original_width,original_height\n50,25,12.5,10,640,480",
        "frame,x (%),y (%),w (%),h (%)\n0,50,25,12.5,10",
        "frame,x_pct,y_pct,w_pct,h_pct\n0,50,25,12.5,10",
        "frame;x;y;w;h\n-;%;%;%;%\n0;50;25;12,5;10",
        "x,y,w,h\n50%,25%,12.5%,10%",
        "frame,x_center,y_center,width,height\n0,0.5625,0.3,0.125,0.1",
        "frame,xmin,ymin,xmax,ymax\n0,0.5,0.25,0.625,0.35",
        "frame,x,y,w,h,x_norm,visible (%)\n0,320,120,80,48,0.5,90%",
    ],
)
def test_percent_and_fractions_become_pixels(tmp_path, text):
    number, box = labelled(tmp_path, text).first
    assert (number, box) == (0, pytest.approx((320, 120, 80, 48)))


@pytest.mark.parametrize(
    ("text", "size", "cause"),
    [
        ("frame,x,y,w,h\n0,50,25,12.5,10", (640, 480), "percent or in pixels"),
        ("frame,x,y,w,h\n0,50,25,12.5,10", (160, 120), "percent or in pixels"),
        ("frame,x,y,w,h\n0,0.5,0.25,0.125,0.1", (640, 480), "left,top,w,h or cx,cy,w,h"),
        ("0.5 0.25 0.125 0.1", (640, 480), "fractions of the image"),
    ],
)
def test_labels_that_could_mean_two_things_are_refused(tmp_path, text, size, cause):
    with pytest.raises(ValueError, match=cause):
        labelled(tmp_path, text, size)


@pytest.mark.parametrize(
    ("header", "width", "size"),
    [("x,y,w,h", 12, (640, 480)), ("x (px),y,w,h", 12.5, (640, 480)), ("x,y,w,h", 12.3, (160, 120))],
)
def test_pixels_in_the_top_left_corner_stay_pixels(tmp_path, header, width, size):
    assert labelled(tmp_path, f"{header}\n50,25,{width},10", size).first[1] == (50, 25, width, 10)


@pytest.mark.parametrize("header", ["x,y,w,h", "x %,y %,w %,h %"])
def test_percent_is_not_scored_without_the_images_size(tmp_path, capsys, header):
    (tmp_path / "labels.csv").write_text(f"{header}\n50,25,12.5,10")
    (tmp_path / "boxes.txt").write_text("320,120,80,48")
    assert command("score", tmp_path / "boxes.txt", "--labels", tmp_path / "labels.csv") == 1
    printed = capsys.readouterr().out
    assert "percent" in printed and "0.000" not in printed
