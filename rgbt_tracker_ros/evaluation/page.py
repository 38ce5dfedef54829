"""HTML pages that need no other file. Every value is escaped, so users' text stays text."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rgbt_tracker_ros.core.files import readable


def render(template: str, **values: Any) -> Iterator[str]:
    """The page piece by piece, since one with a video is large. Templates extend page.html."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return map(readable, environment.get_template(template).generate(values))
