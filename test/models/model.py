"""What a call must do with one row, written from the documentation and without a database."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from .calls import Call
from .model_rules import JOINING, NOT_FOR_KEYS, Refusal, on_insert, on_update
from .payloads import decoded, flattened, is_in_format
from .tables import FORBIDDEN_AMOUNT, LOWEST_STOCK, Index, Row, Table


class Outcome(NamedTuple):
    action: str
    new: Row | None = None
    old: Row | None = None


@dataclass
class Model:
    """One call. `now` and `next_id` are what the server's clock and sequence would give it."""

    table: Table
    rows: list[Row]
    call: Call
    now: str
    next_id: int
    matched: Row | None = None  # as it was before the call
    conflicting: Sequence[Row] = ()

    def upsert(self, data: Row) -> Outcome:
        """Changes `rows`."""
        marks, renames = self.call.marks(), self.option("rename", {})
        data = flattened(data, [*marks, *renames])
        deletes = self.call.deletes(data)
        given = self.converted({renames.get(field, field): value
                                for field, value in data.items() if field not in marks})
        if deletes:
            # It must still find the live row through a partial index.
            given.pop(self.option("soft_delete"), None)
        matches = [row for row in self.rows if self.is_in_scope(row)
                   and any(self.finds(key, given, row) for key in self.keys())]
        if len(matches) > 1:
            self.conflicting = matches
            raise Refusal("23U01")
        if matches:
            self.matched = dict(matches[0])
            return self.delete(matches[0], given) if deletes else self.update(matches[0], given)
        leaves_tombstone = self.option("soft_delete") and self.versions()
        if not self.option("insert", True) or deletes and not leaves_tombstone:
            return Outcome("unmatched")
        if deletes:
            return Outcome("deleted", self.insert(given, self.deletion_mark()))
        return Outcome("inserted", self.insert(given, {}))

    @cached_property
    def options(self) -> dict[str, Any]:
        return self.call.upsert_options()

    def option(self, name: str, default: Any = None) -> Any:
        return self.options.get(name, default)

    def versions(self) -> list[str]:
        return listed(self.option("version", []))

    def rule(self, name: str) -> str:
        rules = self.option("columns", {})
        if name in rules:
            return rules[name]["function"] if isinstance(rules[name], dict) else rules[name]
        if name not in self.table.columns:
            return "ignore" if rules.get("*") == "ignore" else "replace"
        if "*" not in rules or name in (*self.versions(), self.option("soft_delete"),
                                        *self.option("scope", {})):
            return "replace"
        is_read = name in self.key_columns() or name == "gone" and any(
            key.live_only for key in self.keys())
        return "replace" if rules["*"] in NOT_FOR_KEYS and is_read else rules["*"]

    def ruled_by(self, rule: str) -> list[str]:
        return [name for name in self.table.columns if self.rule(name) == rule]

    def converted(self, data: Row) -> Row:
        data = {name: value for name, value in data.items() if self.rule(name) != "ignore"
                and (name in self.table.columns or self.option("unknown_fields") != "ignore")}
        formats = self.option("formats", {})
        misfits = {name for name in data if not is_in_format(data[name], formats.get(name))}
        data |= {name: decoded(data[name], formats[name], self.table.columns[name].type)
                 for name in (data.keys() & formats.keys()) - misfits}
        given = self.option("scope", {}) | {name: value for name, value in data.items()
                                            if value is not None or not self.option("skip_nulls")}
        bad_patch = "merge" in self.rule("doc") and not isinstance(given.get("doc", {}), dict)
        bad_list = self.rule("items") in JOINING and isinstance(given.get("items"), dict)
        faults = {
            "42703": not data.keys() <= self.table.columns.keys(),
            "22P02": isinstance(given.get("amount"), str),
            "22001": len(given.get("name") or "") > 3,
            "22007": bool(misfits),
            "22008": given.get("born") == "2021-02-29" and not misfits,
            "22023": bad_patch or bad_list or not self.is_in_scope(given),
            "23514": self.rule("stock") not in ("add", "fill") and is_overdrawn(given),
            "22004": any(given.get(name) is None for name in self.versions())}
        if any(faults.values()):
            raise Refusal(*(code for code, applies in faults.items() if applies))
        return given

    def is_in_scope(self, row: Row) -> bool:
        return self.option("scope", {}).items() <= row.items()

    def keys(self) -> list[Index]:
        keys = []
        for entry in self.call.keys:
            keys += [index for index in self.table.indexes if entry in ("*", index.name)
                     or set(entry.split(",")) == set(index.columns)] or [Index("", (entry,))]
        return keys

    def sources(self, key: Index) -> list[str]:
        return [self.table.columns[name].doubles or name for name in key.columns]

    def key_columns(self) -> set[str]:
        return {name for key in self.keys() for name in self.sources(key)}

    def finds(self, key: Index, given: Row, row: Row) -> bool:
        if not any(name in given for name in self.sources(key)):
            return False
        if "gone" in given and not key.covers(given) and self.option("insert", True):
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

    def insert(self, given: Row, mark: Row) -> Row:
        row = self.with_defaults({
            name: on_insert(self.rule(name), self.table.columns[name].default, value)
            for name, value in given.items()} | mark | self.touched(given))
        draws_id = self.table.draws_ids and "id" not in given
        if draws_id:
            row["id"] = self.next_id

        own_columns = self.key_columns() - self.option("scope", {}).keys()
        fresh = draws_id and "id" in own_columns and all(
            given.get(name) is None for name in own_columns)
        if not fresh and not any(self.finds(key, given, row) for key in self.keys()):
            raise Refusal("22004", *["23514"] * is_overdrawn(row))
        if faults := self.violations(row, None):
            raise Refusal(*faults, tried_insert=True)
        self.rows.append(row)
        return row

    def update(self, stored: Row, given: Row) -> Outcome:
        if not self.qualifies(stored):
            return Outcome("skipped", stored)
        if any(stored[name] is not None and given.get(name, stored[name]) != stored[name]
               for name in self.ruled_by("set_once")):
            raise Refusal("23U02")
        if self.is_stale(stored, given):
            return Outcome("stale", stored)
        changes = {name: on_update(self.rule(name), stored[name], value,
                                   Decimal if name == "price" else None)
                   for name, value in given.items() if self.may_update(name)}
        if (mark := self.option("soft_delete")) and stored[mark] and mark not in given:
            changes[mark] = False if stored[mark] is True else None
        return self.write("updated", stored, changes, given)

    def delete(self, stored: Row, given: Row) -> Outcome:
        if not self.qualifies(stored):
            return Outcome("skipped", stored)
        if self.is_stale(stored, given):
            return Outcome("stale", stored)
        if not self.option("soft_delete"):
            self.rows.remove(stored)
            return Outcome("deleted", None, stored)
        version = {name: given[name] for name in self.versions()}
        if stored[self.option("soft_delete")]:
            return self.write("updated", stored, version, given)
        return self.write("deleted", stored, version | self.deletion_mark(), given)

    def write(self, action: str, stored: Row, changes: Row, given: Row) -> Outcome:
        row = self.with_generated(stored | changes)
        if row == stored:
            return Outcome("unchanged", stored)
        row |= self.touched(given)
        row |= {name: (stored[name] or 0) + 1 for name in self.ruled_by("revision")}
        if faults := self.violations(row, stored):
            raise Refusal(*faults)
        stored.update(row)
        return Outcome(action, stored, self.matched)

    def may_update(self, name: str) -> bool:
        return name not in self.table.primary_key or bool({name, "t_pkey"} & set(self.call.keys))

    def qualifies(self, stored: Row) -> bool:
        return is_allowed(self.options, stored)

    def is_stale(self, stored: Row, given: Row) -> bool:
        # The inputs' versions are positive, so a stored NULL can count as 0.
        ours, theirs = ([row[name] or 0 for name in self.versions()] for row in (given, stored))
        if ours < theirs or ours and ours == theirs and self.option("ties") == "stale":
            return True
        if any(given.get(name) is None for name in self.ruled_by("revision")):
            raise Refusal("22004")
        return any(given[name] != (stored[name] or 0) for name in self.ruled_by("revision"))

    def touched(self, given: Row) -> Row:
        return {name: given.get(name) or self.now for name in self.ruled_by("touch")}

    def deletion_mark(self) -> Row:
        name = self.option("soft_delete")
        return {name: True if self.table.columns[name].type == "boolean" else self.now}

    def violations(self, row: Row, replaced: Row | None) -> list[str]:
        faults = {
            "23502": any(column.not_null and row[name] is None
                         for name, column in self.table.columns.items()),
            "23514": row["amount"] == FORBIDDEN_AMOUNT or is_overdrawn(row),
            "23505": any(index.covers(row) and index.covers(other)
                         and index.value(row) == index.value(other) is not None
                         for index in self.table.indexes
                         for other in self.rows if other is not replaced)}
        return [code for code, applies in faults.items() if applies]


def is_allowed(options: dict[str, Any], stored: Row) -> bool:
    def has(values: Row) -> bool:
        return all(stored[name] in listed(wanted) for name, wanted in values.items())

    return has(options.get("only_if", {})) and not ("unless" in options and has(options["unless"]))


def is_overdrawn(row: Row) -> bool:
    return (row.get("stock") or 0) < LOWEST_STOCK


def listed(value: Any) -> list:
    """A list of one may be written without brackets."""
    return value if isinstance(value, list) else [value]
