"""`track --report`: what its page says, and that the page works in a browser."""

import base64
import io
import re
import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from recorded import BOX, command, write_sequence
from scenes import Scene

from rgbt_tracker_ros import Box
from rgbt_tracker_ros.evaluation.review import report
from rgbt_tracker_ros.recordings import Images
from rgbt_tracker_ros.recordings.bag_writer import write_bag, write_frames

NAME = "<img src=x onerror=document.title='run'> & {{7*7}}"
FRAMES, BLANK, GONE = 110, range(10, 25), range(60, 110)


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    """The thermal camera is shuttered for a while, and later the target vanishes."""
    path, scene, frames = tmp_path_factory.mktemp("review") / NAME, Scene((160, 120)), []
    for n in range(FRAMES):
        visible, thermal = scene.render(*[Box(30 + n, 30, 24, 36)] * (n not in GONE))
        visible[-12:] = 2 * n  # shows which frame a picture is of
        frames.append(Images(n, 100 + n / 30, visible, thermal * np.uint8(n not in BLANK)))
    with write_bag(path) as write:
        write_frames(write, frames)
    return path


@pytest.fixture(scope="module")
def page_file(bag):
    path = bag.with_name("report.html")
    assert command("track", bag, "--box", BOX, "--report", path, "--compare", "bit-paper") == 0
    return path


def moments_of(path):
    """The frame and the text of each."""
    cards = re.findall(r'<button class="moment".*?frame (\d+)</time>(.*?)</button>', path.read_text(), re.S)
    return [(int(frame), re.sub("<.*?>", "", text)) for frame, text in cards]


def pictures_of(path):
    video = base64.b64decode(re.search('data:video/webm;base64,([^"]*)', path.read_text())[1])
    return [frame.to_ndarray(format="bgr24") for frame in av.open(io.BytesIO(video)).decode()]


def test_the_moments_are_the_loss_and_the_camera_fault(page_file):
    (loss, first), *others = moments_of(page_file)
    assert abs(loss - GONE.start) <= 2
    assert "Lost for" in first
    assert "bit-paper disagrees" in first + str(others)
    assert any(frame == BLANK.start and "thermal camera is blank for 0.5 s" in text for frame, text in others)
    assert not any(BLANK.stop + 10 < frame < GONE.start - 2 for frame, _ in others)


def test_a_long_run_is_thinned_and_keeps_a_short_fault(bag, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_PICTURES", 4)
    assert command("track", bag, "--box", BOX, "--report", tmp_path / "r.html") == 0
    shades = [picture[-5, 300].mean() for picture in pictures_of(tmp_path / "r.html")]
    assert shades == pytest.approx([0, 56, 112, 168], abs=8)
    assert "thermal camera is blank" in str(moments_of(tmp_path / "r.html"))
    assert "one frame in 28" in (tmp_path / "r.html").read_text()


def test_a_sound_run_on_files_has_no_moments_and_a_cut_one_says_so(tmp_path):
    walk, page = write_sequence(tmp_path / "walk"), tmp_path / "r.html"
    assert command("track", walk, "--report", page, "--compare", "bit:thermal") == 0
    assert not moments_of(page) and "ok 100%" in page.read_text()
    (walk / "visible/9.png").write_bytes(b"cut")
    assert command("track", walk, "--report", page, "--tracker", "bit:thermal", "--compare", "bit") == 1
    assert "The run stopped after frame 7" in page.read_text()
    assert [picture.shape for picture in pictures_of(page)] == [(540, 720, 3)] * 8


def test_a_run_without_any_target_has_a_page(tmp_path):
    (tmp_path / "visible").mkdir()
    for number in range(3):
        cv2.imwrite(str(tmp_path / f"visible/{number}.png"), Scene((160, 120)).render()[0])
    assert command("track", tmp_path, "--acquire", "proposals", "--report", tmp_path / "r.html") == 0
    assert "No track was started" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--compare", "bit"], "add --report"),
        (["--report", "r.html", "--compare", "nobody"], "unknown tracker"),
        (["--report", "r.pdf"], "writes an .html file"),
        (["--report", "r.html"], "choose a part with --start and --frames"),
        (["--report", "r.html", "--frames", 5, "--point", "900,5"], "outside"),
    ],
)
def test_a_wrong_request_leaves_the_earlier_page(bag, tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report, "MOST_FRAMES", 100)
    Path("r.html").write_text("earlier")
    assert command("track", bag, *words, *["--box", BOX] * ("--point" not in words)) == 1
    assert cause in capsys.readouterr().err
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"r.html": "earlier"}


SHOWN_FRAME = """() => {
    const context = new OffscreenCanvas(1280, 480).getContext("2d");
    context.drawImage(document.querySelector("video"), 0, 0);
    return context.getImageData(300, 475, 1, 1).data[1] / 2;
}"""


def test_the_page_plays_and_seeks_in_a_browser(page_file):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium: apt install chromium")
    with playwright.sync_playwright() as browsers:
        page, errors, requests = browsers.chromium.launch(executable_path=chromium).new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(page_file.as_uri())

        def wait_for(condition):
            page.wait_for_function(
                f"() => {{ const v = document.querySelector('video'); return {condition} }}"
            )

        def frame():
            """The one that the page names, once it is the one that the video shows."""
            wait_for("!v.seeking && v.readyState > 1")
            named = int(re.search(r"frame (\d+)", page.inner_text("#position"))[1])
            wait_for(f"Math.abs(({SHOWN_FRAME})() - {named}) < 2")
            return named

        assert page.inner_text("h1") == NAME and page.title() == f"{NAME}: review"
        page.click("#play")
        wait_for("v.currentTime > 0.2")
        lane = page.locator("#target1 .track")
        lane.click(position={"x": lane.bounding_box()["width"] * 17.5 / FRAMES, "y": 10})
        assert frame() == 17
        assert page.inner_text("#thermal output") == "blank"
        page.keyboard.press("ArrowRight")
        assert frame() == 18
        page.click(".moment >> nth=0")
        assert frame() == moments_of(page_file)[0][0]
        page.keyboard.press("Shift+ArrowRight")
        frame()
        assert re.search("coasting|lost", page.inner_text("#target1 .name"))
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert not errors
    assert [url for url in requests if not url.startswith("data:")] == [page_file.as_uri()]
