"""How a feed writes a row, by paths and `formats`; and how the model reads it back."""

import base64
import json
from collections.abc import Collection
from datetime import datetime, timedelta, timezone
from typing import Any

Row = dict[str, Any]

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
UNITS = {"unix_seconds": timedelta(seconds=1), "unix_millis": timedelta(milliseconds=1),
         "unix_micros": timedelta(microseconds=1)}


def encoded(value: Any, format: str | None) -> Any:
    """A date that does not exist stays as it is, and so is not in its format."""
    if value is None or format is None:
        return value
    if format == "json_text":
        return json.dumps(value)
    if format not in UNITS:
        return value[2:] if format == "hex" else base64.b64encode(bytes.fromhex(value[2:])).decode()
    try:
        return (datetime.fromisoformat(value).replace(tzinfo=timezone.utc) - EPOCH) // UNITS[format]
    except ValueError:
        return value


def is_in_format(value: Any, format: str | None) -> bool:
    return format not in UNITS or not isinstance(value, str)


def decoded(value: Any, format: str | None, type: str) -> Any:
    if value is None or format is None:
        return value
    if format == "json_text":
        return json.loads(value)
    if format not in UNITS:
        return "\\x" + (value if format == "hex" else base64.b64decode(value).hex())
    time = EPOCH + value * UNITS[format]
    return (time.date() if type == "date" else time).isoformat()


def nested(row: Row) -> Row:
    """Makes objects of the fields with a dot. One that would hold only nulls is null itself."""
    result: Row = {}
    for name in row:
        outer, dot, _ = name.partition(".")
        members = {field.removeprefix(f"{outer}."): value for field, value in row.items()
                   if field.startswith(f"{outer}.")}
        if not dot:
            result[name] = row[name]
        elif any(value is not None for value in members.values()):
            result[outer] = nested(members) | {"unwanted": 1}
        else:
            result[outer] = None
    return result


def flattened(data: Row, names: Collection[str]) -> Row:
    """Replaces the objects that any of these names reach into with the fields that they name."""
    paths = [name.split(".") for name in names if "." in name and name not in data]
    result = {name: data[name] for name in data if all(path[0] != name for path in paths)}
    for path in paths:
        value: Any = data
        for step in path:
            if value is not None and step not in value:
                break
            value = value and value[step]
        else:
            result[".".join(path)] = value
    return result
