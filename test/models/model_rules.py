"""What each column rule makes of an input's value, for the model."""

import operator
from collections.abc import Callable
from typing import Any

JOINING = ("append", "union")
FUNCTIONS = {"int4mi": operator.sub, "int4xor": operator.xor}
NOT_FOR_KEYS = ("add", "greatest", "least", *JOINING, "revision", "ignore")


class Refusal(Exception):
    """Its arguments are the SQLSTATEs that apply. Which of them is reported is not specified."""

    def __init__(self, *codes: str, tried_insert: bool = False) -> None:
        super().__init__(*codes)
        self.tried_insert = tried_insert


def on_insert(rule: str, default: Any, value: Any) -> Any:
    if "merge" in rule:
        return merged(rule, default, value)
    if rule == "revision" and value is None:
        return default
    return union([], value) if rule == "union" and value else value


def on_update(rule: str, stored: Any, value: Any, number: Callable | None) -> Any:
    """`number` reads the values of a column that the model keeps as text."""
    match rule:
        case "replace" | "set_once":
            return value
        case "insert_only" | "touch" | "revision":
            return stored
        case "merge" | "merge_shallow":
            return merged(rule, stored, value)
        case "fill":
            return value if stored is None else stored
    if value is None or stored is None:
        return stored if value is None else on_insert(rule, None, value)
    if rule in JOINING and not isinstance(stored, list):
        raise Refusal("22023")
    if rule in FUNCTIONS:
        return FUNCTIONS[rule](stored, value)
    return {"add": lambda: str(number(stored) + number(value)) if number else stored + value,
            "greatest": lambda: max(stored, value, key=number),
            "least": lambda: min(stored, value, key=number),
            "append": lambda: stored + value,
            "union": lambda: union(stored, value)}[rule]()


def union(stored: list, elements: list) -> list:
    result = list(stored)
    for element in elements:
        if element not in result:
            result.append(element)
    return result


def merged(rule: str, stored: Any, patch: dict) -> dict:
    if not isinstance(stored, dict | None):
        raise Refusal("22023")
    return merge_patch(stored, patch) if rule == "merge" else (stored or {}) | patch


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7396."""
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merge_patch(result.get(key), value)
    return result
