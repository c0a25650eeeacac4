"""What upsert_row must do, written from its documentation and without a database."""

from dataclasses import dataclass
from typing import Any

from .calls import Call
from .tables import FORBIDDEN_AMOUNT, Index, Row, Table


class Refusal(Exception):
    """Its arguments are the SQLSTATEs that apply. Which of them is reported is not specified."""

    def __init__(self, *codes: str, tried_insert: bool = False) -> None:
        super().__init__(*codes)
        self.tried_insert = tried_insert


@dataclass
class Model:
    """One call. `now` and `next_id` are what the server's clock and sequence would give it."""

    table: Table
    rows: list[Row]
    call: Call
    now: str
    next_id: int

    def upsert(self, data: Row) -> tuple[str, Row]:
        """Changes `rows`, and returns the action with the row as it now stands."""
        given = self.converted(data)
        matches = [row for row in self.rows
                   if any(self.finds(key, given, row) for key in self.keys())]
        if len(matches) > 1:
            raise Refusal("23U01")
        return self.update(matches[0], given) if matches else self.insert(given)

    def option(self, name: str) -> Any:
        return self.call.options.get(name, ())

    def converted(self, data: Row) -> Row:
        given = {name: value for name, value in data.items()
                 if value is not None or not self.option("skip_nulls")}
        faults = {
            "42703": not data.keys() <= self.table.columns.keys(),
            "22P02": isinstance(given.get("amount"), str),
            "22001": len(given.get("name") or "") > 3,
            "22023": self.merges() and not isinstance(given.get("doc", {}), dict),
            "22004": self.option("version") and given.get("revision") is None}
        if any(faults.values()):
            raise Refusal(*(code for code, applies in faults.items() if applies))
        return given

    def keys(self) -> list[Index]:
        keys = []
        for entry in self.call.keys:
            keys += [index for index in self.table.indexes if entry in ("*", index.name)
                     or set(entry.split(",")) == set(index.columns)] or [Index("", (entry,))]
        return keys

    def sources(self, key: Index) -> list[str]:
        return [self.table.columns[name].doubles or name for name in key.columns]

    def finds(self, key: Index, given: Row, row: Row) -> bool:
        if not any(name in given for name in self.sources(key)):
            return False
        if "gone" in given and not key.covers(given):
            return False
        value = key.value(self.with_defaults(given))
        return value is not None and key.covers(row) and key.value(row) == value

    def with_defaults(self, given: Row) -> Row:
        return self.with_generated(
            {name: given.get(name, column.default) for name, column in self.table.columns.items()})

    def with_generated(self, row: Row) -> Row:
        for name, column in self.table.columns.items():
            if column.doubles:
                row[name] = row[column.doubles] and row[column.doubles] * 2
        return row

    def insert(self, given: Row) -> tuple[str, Row]:
        row = self.with_defaults(given)
        if self.merges() and "doc" in given:
            row["doc"] = self.merged(self.table.columns["doc"].default, given["doc"])
        self.touch(row, given)
        draws_id = self.table.draws_ids and "id" not in given
        if draws_id:
            row["id"] = self.next_id

        key_columns = {name for key in self.keys() for name in self.sources(key)}
        fresh = draws_id and "id" in key_columns and all(
            given.get(name) is None for name in key_columns)
        if not fresh and not any(self.finds(key, given, row) for key in self.keys()):
            raise Refusal("22004")
        if faults := self.violations(row, None):
            raise Refusal(*faults, tried_insert=True)
        self.rows.append(row)
        return "inserted", row

    def update(self, stored: Row, given: Row) -> tuple[str, Row]:
        changes = {name: value for name, value in given.items() if self.updates(name)}
        if any(stored[name] is not None and changes.get(name, stored[name]) != stored[name]
               for name in self.option("set_once")):
            raise Refusal("23U02")
        if self.option("version") and given["revision"] < (stored["revision"] or 0):
            return "stale", stored
        if self.merges() and "doc" in changes:
            changes["doc"] = self.merged(stored["doc"], changes["doc"])
        row = self.with_generated(stored | changes)
        if row == stored:
            return "unchanged", stored
        self.touch(row, given)
        if faults := self.violations(row, stored):
            raise Refusal(*faults)
        stored.update(row)
        return "updated", stored

    def updates(self, name: str) -> bool:
        if name in self.table.primary_key and not {name, "t_pkey"} & set(self.call.keys):
            return False
        return not {name, "*"} & {*self.option("insert_only"), *self.option("touch")}

    def touch(self, row: Row, given: Row) -> None:
        for name in self.option("touch"):
            row[name] = given.get(name) or self.now

    def merges(self) -> bool:
        return bool(self.option("merge") or self.option("merge_shallow"))

    def merged(self, stored: Any, patch: dict) -> dict:
        if not isinstance(stored, dict | None):
            raise Refusal("22023")
        return merge_patch(stored, patch) if self.option("merge") else (stored or {}) | patch

    def violations(self, row: Row, replaced: Row | None) -> list[str]:
        faults = {
            "23502": any(column.not_null and row[name] is None
                         for name, column in self.table.columns.items()),
            "23514": row["amount"] == FORBIDDEN_AMOUNT,
            "23505": any(index.covers(row) and index.covers(other)
                         and index.value(row) == index.value(other) is not None
                         for index in self.table.indexes
                         for other in self.rows if other is not replaced)}
        return [code for code, applies in faults.items() if applies]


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
