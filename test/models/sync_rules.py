"""The model's view of one input: how it is read, and what it makes of the row that it matches."""

from dataclasses import dataclass, field
from typing import Any

from .model import is_allowed
from .sync_cases import NOT_A_NUMBER, UNKNOWN_FIELD, Case
from .sync_tables import BLANK, NOW, Index, Row


@dataclass
class Input:
    """`codes` are the SQLSTATEs that it deserves, of which the call reports any one."""

    ord: int
    values: Row
    keys: dict[Index, tuple]
    codes: set[str] = field(default_factory=set)
    action: str | None = None
    match: Row | None = None
    has_unreadable_key: bool = False
    is_new: bool = False  # it gives no key, and may have one generated


def read(case: Case, ord: int, given: Row) -> Input:
    options, rules = case.options, case.options["columns"]
    values = {column: value for column, value in given.items()
              if rules.get(column) != "ignore"
              and not (value is None and options.get("skip_nulls"))}
    codes = set()
    if UNKNOWN_FIELD in given and "unknown_fields" not in options:
        codes.add("42703")
    values.pop(UNKNOWN_FIELD, None)
    for column in ("a", "v"):
        if values.get(column) == NOT_A_NUMBER:
            codes.add("22P02")
            del values[column]
    for column, value in options.get("scope", {}).items():
        if values.setdefault(column, value) != value:
            codes.add("22023")
    if "version" in options and values.get("ver") is None:
        codes.add("22004")
    if "doc" in rules and values.get("doc", {}) is None:
        codes.add("22023")
    keys = {key: value for key in case.table.keys if (value := key.value(values))}
    # An unknown field may be a key column that is misspelt.
    has_unreadable_key = any(given.get(key.column) == NOT_A_NUMBER
                             or "42703" in codes and key.column not in values
                             for key in case.table.keys)
    is_new = (options.get("keyless") == "insert" and "a" not in values
              and not keys and not has_unreadable_key and "42703" not in codes)
    if not keys and not is_new:
        codes.add("22004")
    return Input(ord, values, keys, codes, has_unreadable_key=has_unreadable_key, is_new=is_new)


def merged(stored: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    stored = stored if isinstance(stored, dict) else {}
    both = stored | {name: merged(stored.get(name), value) for name, value in patch.items()}
    return {name: value for name, value in both.items() if patch.get(name, True) is not None}


def combined(rule: str | None, stored: Any, given: Any) -> Any:
    present = [value for value in (stored, given) if value is not None]
    match rule:
        case "insert_only":
            return stored
        case "greatest":
            return max(present, default=None)
        case "least":
            return min(present, default=None)
        case "fill":
            return given if stored is None else stored
        case "union" if given is not None:
            return (stored or []) + [tag for tag in dict.fromkeys(given)
                                     if tag not in (stored or [])]
        case "union":
            return stored
        case "merge":
            return merged(stored, given)
        case "merge_shallow":
            return (stored or {}) | given
    return given


def touched(case: Case, row: Row) -> Row:
    return row | {"touched": NOW} if "touched" in case.options["columns"] else row


def inserted(case: Case, values: Row) -> Row:
    rules = case.options["columns"]
    return touched(case, BLANK | {
        column: value if rules.get(column) == "insert_only"
        else combined(rules.get(column), None, value) for column, value in values.items()})


def soft_deleted(case: Case, row: Row) -> Row:
    column = case.options["soft_delete"]
    return touched(case, row | {column: True if column == "gone" else NOW})


def updated(case: Case, values: Row, row: Row) -> tuple[str, Row]:
    """The action or a SQLSTATE, and the row afterwards."""
    options, rules = case.options, case.options["columns"]
    if not is_allowed(options, row):
        return "skipped", row
    if rules.get("v") == "set_once" and row["v"] not in (None, values.get("v", row["v"])):
        return "23U02", row
    if "version" in options and row["ver"] is not None:
        loses_tie = "ties" in options and not row.get(options.get("soft_delete"))
        if values["ver"] < row["ver"] or values["ver"] == row["ver"] and loses_tie:
            return "stale", row
    new = row | {column: combined(rules.get(column), row[column], value)
                 for column, value in values.items()}
    if tombstone := options.get("soft_delete"):
        new[tombstone] = BLANK[tombstone]
    return ("unchanged", row) if new == row else ("updated", touched(case, new))
