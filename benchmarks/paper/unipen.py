"""Read pen trajectories in the UNIPEN format.

The reader lists the samples that it skips, counts segments that name no strokes, and
stops at a malformed one with its file and line. It refuses an `.INCLUDE` that loops,
leaves the data folder or is missing; only a missing `.doc` header is passed over.
"""

import gzip
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

KEYWORD = re.compile(r"^\.([A-Za-z_]+)", re.MULTILINE)
SEGMENT = re.compile(r'\s*\S+\s+(\S+)\s+\S+\s+"(.+)"\s*')
SPAN = re.compile(r"(\d+)(?::(\d+))?(?:-(\d+)(?::(\d+))?)?")


class UnipenError(ValueError):
    """A fault in the data, with its file and line."""


class Statement(NamedTuple):
    keyword: str
    text: str
    path: Path
    line: int

    def place(self, offset=0):
        return f"{self.path}:{self.line + offset}"

    def error(self, message, offset=0):
        return UnipenError(f"{self.place(offset)}: {message}")


class Component(NamedTuple):
    keyword: str
    parts: list  # the statements that hold its points
    columns: list


class Sample(NamedTuple):
    label: str
    strokes: list  # the pen-down parts, as (n_points, 2) arrays
    place: str


@dataclass
class Reader:
    """Reads files, and whatever they include from inside the folder `root`."""

    root: Path
    missing_headers: set = field(default_factory=set)
    undelineated: list = field(default_factory=list)  # the places of skipped segments

    def read(self, path):
        samples, segments, components, columns = [], [], [], ["X", "Y"]
        pen = None  # the last .PEN_DOWN or .PEN_UP, and the statements with its points
        for statement in self._statements(Path(path).resolve(), ()):
            match statement.keyword:
                case "COORD":
                    columns = statement.text.split()
                    if not {"X", "Y"} <= set(columns):
                        raise statement.error(".COORD must name X and Y")
                case "PEN_DOWN" | "PEN_UP":
                    pen = Component(statement.keyword, [], columns)
                    _add_points(pen, statement, components)
                case "DT" if pen is not None:  # the pause is followed by more points
                    rest = re.sub(r"\S+", "", statement.text, count=1)
                    _add_points(pen, statement._replace(text=rest), components)
                case "SEGMENT" if statement.text.split()[1:2] == ["?"]:
                    self.undelineated.append(statement.place())
                case "SEGMENT":
                    segments.append(statement)
                case "START_SET":
                    samples += [_sample(segment, components) for segment in segments]
                    segments, components, pen = [], [], None
        return samples + [_sample(segment, components) for segment in segments]

    def _statements(self, path, includers):
        opener = gzip.open if path.suffix == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            preamble, *parts = KEYWORD.split(file.read())
        line = 1 + preamble.count("\n")
        for keyword, text in zip(parts[::2], parts[1::2], strict=True):
            statement = Statement(keyword, text, path, line)
            line += text.count("\n")
            if keyword != "INCLUDE":
                yield statement
            elif included := self._locate(statement, (*includers, path)):
                yield from self._statements(included, (*includers, path))

    def _locate(self, statement, includers):
        name, root = statement.text.strip(), Path(self.root).resolve()
        options = [root / "include" / name, statement.path.parent / name]
        inside = [
            path for path in map(Path.resolve, options) if path.is_relative_to(root)
        ]
        found = next((path for path in inside if path.is_file()), None)
        if found in includers:
            raise statement.error(f".INCLUDE {name} loops")
        if found is None and len(inside) < len(options):
            raise statement.error(f".INCLUDE {name} leaves the data folder")
        # A header holds no strokes; any other gap would shift their numbers.
        if found is None and not name.endswith(".doc"):
            raise statement.error(f".INCLUDE {name} does not exist")
        if found is None:
            self.missing_headers.add(name)
        return found


def _add_points(component, statement, components):
    """Add to a component, which gets its number with its first point."""
    if statement.text.strip():
        if not component.parts:
            components.append(component)
        component.parts.append(statement)


def _sample(segment, components):
    parts = SEGMENT.fullmatch(segment.text)
    if not parts:
        raise segment.error('expected .SEGMENT level delineation quality "label"')
    strokes = []
    for text in parts[1].split(","):
        span = SPAN.fullmatch(text)
        if not span:
            raise segment.error(f"cannot read the delineation {parts[1]!r}")
        first, start, last, end = (n if n is None else int(n) for n in span.groups())
        if last is None:
            last, end = first, start
        if not first <= last < len(components):
            raise segment.error(
                f"{text} is not a range of the {len(components)} components"
            )
        for number in range(first, last + 1):
            keyword, pieces, columns = components[number]
            points = np.vstack([_points(piece, columns) for piece in pieces])
            low = start if number == first and start is not None else 0
            high = end if number == last and end is not None else len(points) - 1
            if not low <= high < len(points):
                raise segment.error(
                    f"{text} is outside component {number}'s {len(points)} points"
                )
            if keyword == "PEN_DOWN":
                strokes.append(points[low : high + 1])
    label = re.sub(r'\\(["\\])', r"\1", parts[2])
    return Sample(label, strokes, segment.place())


def _points(statement, columns):
    points = []
    for offset, line in enumerate(statement.text.split("\n")):
        if not line.strip():
            continue
        try:
            point = [float(value) for value in line.split()]
        except ValueError:
            point = []
        if len(point) != len(columns) or not all(map(math.isfinite, point)):
            raise statement.error(
                f"expected numbers for {' '.join(columns)}, got {line.strip()!r}",
                offset,
            )
        points.append(point)
    return np.array(points)[:, [columns.index("X"), columns.index("Y")]]
