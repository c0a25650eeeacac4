"""The options of a call, as the manual describes them. They name the model's fields."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NotRequired, Required, TypedDict

Row = Mapping[str, Any]
Rows = Row | Iterable[Row]
Names = str | Sequence[str]

# ["sso_id", "email"] is two keys, and [("order_id", "sku")] is one key of two fields.
Keys = str | Sequence[Names]

Format = Literal["unix_seconds", "unix_millis", "unix_micros", "base64", "hex", "json_text"]


class FunctionRule(TypedDict):
    function: str


Rule = FunctionRule | Literal[
    "replace", "insert_only", "fill", "set_once", "add", "greatest", "least", "append", "union",
    "merge", "merge_shallow", "touch", "revision", "ignore"]


class Lookup(TypedDict):
    by: Mapping[str, str]
    missing: NotRequired[Literal["error", "insert"]]


class _RowOptions(TypedDict, total=False):
    columns: Mapping[str, Rule]
    version: Names
    ties: Literal["apply", "stale"]
    only_if: Row
    unless: Row
    insert: bool
    soft_delete: str
    rename: Mapping[str, str]
    formats: Mapping[str, Format]
    unknown_fields: Literal["error", "ignore"]
    skip_nulls: bool
    lookup: Mapping[str, Lookup]
    children: "Mapping[str, Children]"


class _CallOptions(_RowOptions, total=False):
    scope: Row
    max_rejects: int
    returning: Names
    results: Literal["all", "changes"]


class _ListOptions(TypedDict, total=False):
    delete: bool
    max_deletes: int | str
    duplicates: Literal["error", "last"]
    conflicts: Literal["error", "first_key"]
    keyless: Literal["error", "insert"]
    park: Row


# "as" is a keyword, so no class statement can declare it.
_As = TypedDict("_As", {"as": str}, total=False)


class Children(_RowOptions, _ListOptions, _As, total=False):
    table: Required[type | str]
    keys: Required[Keys]
    via: str
    position: str


class UpsertOptions(_CallOptions, total=False):
    delete_when: str | Row
    lock_unchanged: bool


class SyncOptions(_CallOptions, _ListOptions, total=False):
    within: Names
    dry_run: bool
