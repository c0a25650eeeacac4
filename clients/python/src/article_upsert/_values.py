"""Writes Python values as JSON from which the server reads the same values."""

import json
import math
from collections.abc import Callable
from datetime import date, time, timedelta
from decimal import Decimal
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from typing import Any
from uuid import UUID


class JsonText(str):
    """A value that has already been written as JSON."""

    __slots__ = ()


NULL = JsonText("null")

_quoted = json.JSONEncoder().encode


def dumps(tree: Any) -> str:
    """As json.dumps, but JsonText goes in as it is."""
    if isinstance(tree, JsonText):
        return tree
    if isinstance(tree, dict):
        return "{%s}" % ",".join([f"{_quoted(name)}:{dumps(part)}" for name, part in tree.items()])
    if isinstance(tree, list):
        return "[%s]" % ",".join(map(dumps, tree))
    return _quoted(tree)


def document(value: Any, serialize: Callable[[Any], str | bytes] | None = None) -> JsonText:
    """The value of a json or jsonb column."""
    text = (serialize or json.dumps)(value)
    text = text.decode() if isinstance(text, bytes) else text
    if text == NULL:
        raise ValueError("a JSON null cannot be sent, since the server would store NULL")
    if "NaN" in text or "Infinity" in text:
        json.loads(text, parse_constant=refuse_constant)
    return JsonText(text)


def refuse_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}")


def text_of(value: Any) -> str:
    """PostgreSQL's text form of a value that JSON has no form for."""
    match value:
        case bytes() | bytearray() | memoryview():
            return "\\x" + value.hex()
        case date() | time():
            return value.isoformat()
        case timedelta():
            return f"{value.days:+} days +{value.seconds}.{value.microseconds:06} seconds"
        case UUID() | IPv4Address() | IPv4Network() | IPv6Address() | IPv6Network():
            return str(value)
        # The ranges of psycopg 2, psycopg 3 and SQLAlchemy all have these attributes.
        case object(isempty=True):
            return "empty"
        case object(lower=lower, upper=upper, lower_inc=has_lower, upper_inc=has_upper):
            bounds = ",".join("" if end is None else f'"{end}"' for end in (lower, upper))
            return "(["[has_lower] + bounds + ")]"[has_upper]
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent")


def encode(value: Any, to_text: Callable[[Any], str] = text_of) -> JsonText:
    """A value as an ORM hands it to its driver. A list is an array, and a dict a document."""
    match value:
        case JsonText():
            return value
        case None:
            return NULL
        case str() | int():
            return JsonText(_quoted(value))
        case float():
            text = float.__repr__(value)
            # The numbers of jsonb have no NaN, no infinity and no negative zero.
            return JsonText(text if math.isfinite(value) and text != "-0.0" else _quoted(text))
        case Decimal():
            return JsonText(value if value.is_finite() else _quoted(str(value)))
        case list():
            return JsonText(dumps([encode(element, to_text) for element in value]))
        case dict():
            return document(value)
    return JsonText(_quoted(to_text(value)))


def quote_element(text: str) -> str:
    """Quotes a part of the text form of an array or an hstore."""
    return '"%s"' % text.replace("\\", "\\\\").replace('"', '\\"')
