"""The kinds of record that a Claude Code writes, and the fields of each."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .mock import Json

Shapes = dict[str, set[str]]

DEPTH = 3
# Other keys are data, such as a path or a question.
FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# What a model or a tool chose, and copies of the request to the model.
OPAQUE = {"input", "shape", "wireToolInputs"}
JSON_TYPES = {str: "text", bool: "flag", int: "number", float: "number", list: "list", dict: "object"}
FILE_KINDS = {
    "sessions-seen/*.json": "registry entry",
    "projects/**/*.meta.json": "agent's meta file",
    "projects/*/*/workflows/*.json": "workflow's file",
    "tasks/*/[0-9]*.json": "task's file",
}


def of_homes(homes: Iterable[Path]) -> Shapes:
    shapes: Shapes = defaultdict(set)
    for home in homes:
        for kind, value in values_in(home):
            shapes[kind].update(fields_of(value, "", DEPTH))
    return dict(shapes)


def differences(old: Shapes, new: Shapes) -> list[str]:
    """One line for each kind or field that is gone or new. What is gone comes first."""
    shared = sorted(old.keys() & new.keys())
    lines = [f"- {kind}" for kind in sorted(old.keys() - new.keys())]
    lines += [f"- {kind}: {field}" for kind in shared for field in outermost(old[kind] - new[kind])]
    lines += [f"+ {kind}" for kind in sorted(new.keys() - old.keys())]
    lines += [f"+ {kind}: {field}" for kind in shared for field in outermost(new[kind] - old[kind])]
    return lines


def values_in(home: Path) -> Iterator[tuple[str, Json]]:
    for file in home.glob("projects/**/*.jsonl"):
        for line in file.read_bytes().split(b"\n")[:-1]:
            record = json.loads(line)
            yield kind_of(record, file), record
    for pattern, kind in FILE_KINDS.items():
        for file in home.glob(pattern):
            yield kind, json.loads(file.read_bytes())


def kind_of(record: Json, file: Path) -> str:
    place = "journal" if file.name == "journal.jsonl" else "record"
    subtype = record.get("subtype") or record.get("attachment", {}).get("type")
    return f"{place} {record.get('type')}" + (f"/{subtype}" if subtype else "")


def fields_of(value: Any, path: str, depth: int) -> Iterator[str]:
    """Each as `a.b (type)`. A list stands for its items."""
    if isinstance(value, list):
        for item in value:
            yield from fields_of(item, path, depth)
    elif isinstance(value, dict) and depth > 0:
        for name, field in value.items():
            if field is None or not FIELD_NAME.fullmatch(name):
                continue
            yield f"{path}{name} ({JSON_TYPES[type(field)]})"
            if name not in OPAQUE:
                yield from fields_of(field, f"{path}{name}.", depth - 1)


def outermost(fields: set[str]) -> list[str]:
    """Leaves out the fields that lie within another of them."""
    prefixes = tuple(field.partition(" ")[0] + "." for field in fields)
    return sorted(field for field in fields if not field.startswith(prefixes))
