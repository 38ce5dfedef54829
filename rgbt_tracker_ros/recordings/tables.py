"""Tables of numbers, as benchmarks ship them and as people and spreadsheets save them."""

from __future__ import annotations

import csv
import math
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rgbt_tracker_ros.core.result import State

MAX_BYTES = 64 * 2**20
MAX_LINE = 10_000
EMPTY_CELLS = {"", "na", "n/a", "#n/a", "null", "none", "-"}
SEPARATORS = ";|\t,"  # the comma comes last, because beside another separator it is a decimal mark
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]$)")  # but not a spreadsheet's error, such as #DIV/0!
NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|nan", re.IGNORECASE)
DECIMAL_COMMA = re.compile(r";[-+]?[\d.]+,\d+\s*(;|$)", re.MULTILINE)
STATES = {state.name.lower(): float(state) for state in State}
# Each column's name, then what else users call it.
COLUMNS = {
    "frame": "frameid frameindex framenumber frameno index",
    "stamp": "timestamp time t seconds",
    "x": "x1 xmin left",
    "y": "y1 ymin top",
    "w": "width",
    "h": "height",
    "x2": "xmax right",
    "y2": "ymax bottom",
    "cx": "centerx centrex xcenter xcentre",
    "cy": "centery centrey ycenter ycentre",
    **dict.fromkeys(("x3", "y3", "x4", "y4", "state"), ""),
    "id": "trackid targetid",
}
NOT_BOX = {"frame", "stamp", "state", "id"}
PIXELS, PERCENT, FRACTION = "px", "%", "fraction"
UNITS = {PIXELS: "px|pixels?", PERCENT: "%|pct|percent(?:age)?", FRACTION: "fraction|norm(?:ali[sz]ed)?"}
UNIT = re.compile(rf"%|(?<![a-z])(?:{'|'.join(UNITS.values())})(?![a-z])")
NAMES = {alias: name for name, aliases in COLUMNS.items() for alias in (name, *aliases.split())}


@dataclass(frozen=True)
class Table:
    values: np.ndarray  # (rows, columns); NaN for an empty cell
    names: list[str]  # of the columns, from COLUMNS; empty without a header that names a box
    lines: list[int]  # each row's line in the file, from 1
    headings: tuple[str, ...] = ()  # the whole header as it was written, in lower case
    unit: str = ""  # of the boxes, from UNITS, if the table states one

    def __getitem__(self, names: str) -> np.ndarray:
        return self.values[:, [self.names.index(name) for name in names.split()]]

    def has(self, names: str) -> bool:
        return set(names.split()) <= set(self.names)

    def refuse(self, path: Path, faults: dict[str, np.ndarray]) -> None:
        """Raise for the first fault that some row has."""
        for fault, rows in faults.items():
            if rows.any():
                raise ValueError(f"{path}, line {self.lines[rows.argmax()]} {fault}")


def read_table(path: Path) -> Table:
    with path.open("rb") as file:
        return parse_table(file.read(MAX_BYTES + 1), path)


def parse_table(content: bytes, path: Path) -> Table:
    """Skips titles, comments and blank rows. Under a header, columns that we do not know are ignored."""
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is larger than {MAX_BYTES // 2**20} MB, too large for a file of boxes")
    text = content.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8")
    header: dict[str, int] = {}
    headings: list[str] = []
    unit, separators = "", SEPARATORS
    # Semicolons are what spreadsheets use where the comma is the decimal mark, and the point marks thousands.
    marks = str.maketrans(",.", ".," if DECIMAL_COMMA.search(text) else "..")
    rows: list[list[float]] = []
    lines = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        try:
            cells, separator = _split(line, separators, marks)
            if not any(cells) or (rows and COMMENT.match(cells[0])):
                continue
            if not rows and (COMMENT.match(cells[0]) or _is_heading(cells, bool(header))):
                if named := _header(cells):
                    header, separators = named, (separator or ",") + SEPARATORS
                    headings = [cell.lower() for cell in cells if cell != "#"]
                if named or not COMMENT.match(cells[0]):
                    unit = _unit([cell for cell in cells if cell != "#"], header) or unit
                continue
            if header:
                cells += [""] * (max(header.values()) + 1 - len(cells))
                if "%" in line and _unit(cells, header):
                    unit, cells = PERCENT, [cell.rstrip(" %") for cell in cells]
                rows.append([READERS.get(name, _number)(cells[column]) for name, column in header.items()])
            else:
                rows.append(list(map(_number, filter(None, cells))))
            lines.append(number)
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    if not rows:
        raise ValueError(f"{path} has no rows of numbers")
    for number, row in zip(lines, rows, strict=True):
        if len(row) != len(rows[0]):
            raise ValueError(
                f"{path}, line {number}: {len(row)} numbers, where line {lines[0]} has {len(rows[0])}"
            )
    return Table(np.array(rows), list(header), lines, tuple(headings), unit)


def _split(line: str, separators: str, marks: dict[int, int]) -> tuple[list[str], str | None]:
    """The cells, and the first of these separators that the line has; spaces serve without one."""
    if len(line) > MAX_LINE:
        raise ValueError(f"longer than {MAX_LINE} characters; give one box a line")
    line = line.replace(",\t", ",")
    for separator in (*separators, None):
        if separator and separator in line:
            break
    if separator == ";":
        line = line.translate(marks)
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    else:
        cells = line.split(separator)
    return list(map(str.strip, cells)), separator


def _header(cells: list[str]) -> dict[str, int]:
    """The known columns' places, if this row names a box. Units are dropped."""
    words = [re.sub(r"[(\[].*|[^a-z0-9]", "", cell.lower()) for cell in cells if cell != "#"]
    if all(NAMES.get(word, "frame") in NOT_BOX for word in words):  # x_pct counts only where there is no x
        words = [re.sub(rf"({'|'.join(UNITS.values())})$", "", word) for word in words]
    names = [word if NAMES.get(word) in words and word not in COLUMNS else NAMES.get(word) for word in words]
    header = {name: column for column, name in enumerate(names) if name in COLUMNS}
    if len(header.keys() - NOT_BOX) < 3:
        return {}
    if twice := [name for name in header if names.count(name) > 1 and name != "id"]:
        raise ValueError(f"two columns mean {twice[0]!r}; rename one")
    return header


def _unit(cells: list[str], header: dict[str, int]) -> str:
    """The unit that this row gives in the box's columns."""
    columns = [column for name, column in header.items() if name not in NOT_BOX and column < len(cells)]
    marks = [mark for column in columns for mark in UNIT.findall(cells[column].lower())]
    units = {unit for unit, pattern in UNITS.items() for mark in marks if re.fullmatch(pattern, mark)}
    if len(units) > 1:
        raise ValueError("the box's columns have different units; give them all in pixels")
    return units.pop() if units else ""


def _is_heading(cells: list[str], under_header: bool) -> bool:
    """Whether this is a title, a header or a row of units. A damaged first row must not pass for one."""
    numbers = sum(bool(NUMBER.fullmatch(cell.rstrip(" %"))) for cell in cells)
    if under_header or not numbers:
        return not numbers
    return numbers < min(sum(map(bool, cells)), 3) and not (cells[0][:1].isdigit() and len(cells) > 3)


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        if cell.lower() in EMPTY_CELLS:
            return math.nan
        if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell):
            doubt = f"the mark between {cell[:-4]} and {cell[-3:]} could be for decimals or thousands"
            raise ValueError(f"{doubt}; write numbers as 1234.5") from None
        if re.fullmatch(r"[-+]?\d{1,3}(,\d{3})+\.\d*", cell):
            return float(cell.replace(",", ""))
        if re.fullmatch(r"[-+]?\d+,\d+(e[-+]?\d+)?", cell):
            return float(cell.replace(",", "."))
        raise ValueError(f"{cell[:40]!r} is not a number") from None


def _state(cell: str) -> float:
    return STATES.get(cell.lower(), State.TRACKING)


def _identity(cell: str) -> float:
    """A name serves as well as a number."""
    return float(cell) if re.fullmatch(r"\d{1,15}(\.0*)?", cell) else zlib.crc32(cell.encode())


READERS = {"state": _state, "id": _identity}
