"""The manual's links lead somewhere, the files that it names exist, and its Python example runs."""

import re
from pathlib import Path

import pytest

from rgbt_tracker_ros import State
from rgbt_tracker_ros.core.geometry import iou
from rgbt_tracker_ros.demo.scene import DemoScene

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_files_exist(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
    for file in re.findall(r"[` ](\w[\w/]*/\w+\.py)\b", text):
        assert (ROOT / file).exists() or (ROOT / "rgbt_tracker_ros" / file).exists(), file


def test_the_python_example_follows_two_people(monkeypatch):
    monkeypatch.setattr("rgbt_tracker_ros.demo.scene.DURATION", 2.2)
    example = {}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[0], example)
    results, people = example["tracker"].results.values(), DemoScene().people(example["number"])
    for result, person in zip(results, people[:2], strict=True):
        assert result.state == State.TRACKING and iou(result.box, person) > 0.4
