"""The table to write, and which names in a file find which of its fields."""

import difflib
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from psycopg import Connection, sql
from psycopg.postgres import types

from . import Refusal
from .cells import CellReader, Spelling, reader_for


def simplified(name: str) -> str:
    """Makes "E-mail", "CRM ID" and "crmId" equal to email and crm_id."""
    return "".join(letter for letter in unicodedata.normalize("NFKC", name).casefold()
                   if not letter.isspace() and letter not in "-_\u2010\u2013\u200b\ufeff")


def members(option: Any) -> Mapping[str, Any]:
    """An option of the wrong form is left for the server to explain."""
    return option if isinstance(option, dict) else {}


class Target:
    def __init__(self, connection: Connection[Any], table: str, options: Mapping[str, Any],
                 spelling: Spelling) -> None:
        """`table` is in SQL's syntax. `options` has the keys too, as those of children do."""
        [(schema, self.name)] = connection.execute(
            """SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
               WHERE pg_class.oid = %s::regclass""", [table])
        self.identifier = sql.Identifier(schema, self.name)
        self.columns = column_types(connection, self.identifier)
        rules = members(options.get("columns"))
        self.drops_unknown = "ignore" in (options.get("unknown_fields"), rules.get("*"))
        self.children = {
            name: Target(connection, child["table"], child, spelling)
            for name, child in members(options.get("children")).items()
            if isinstance(members(child).get("table"), str)}
        self.element_field: str | None = options.get("as")

        # Every name that a row may have, with the type that its values become.
        fields: dict[str, str | None] = {
            name: None if name in members(options.get("formats")) else type_name
            for name, type_name in self.columns.items()}
        parent_keys: set[str] = set()
        for column, lookup in members(options.get("lookup")).items():
            parent = referenced_types(connection, table, column)
            for parent_column, name in members(members(lookup).get("by")).items():
                parent_keys.add(str(name))
                # A field that is named like the column to look up holds the parent's value.
                if name == column or str(name) not in fields:
                    fields[str(name)] = parent.get(parent_column)
        marker = options.get("delete_when")
        fields.update(dict.fromkeys([
            *members(options.get("children")),
            *([marker] if isinstance(marker, str) else members(marker)),
            *(name for name, rule in rules.items() if rule == "ignore" and name != "*")]))
        for name, column in members(options.get("rename")).items():
            fields[name] = fields.get(str(column))

        self.readers: dict[str, CellReader] = {
            name: reader for name, type_name in fields.items()
            if (reader := reader_for(type_name, name, spelling))}
        self.names = {*fields, *(path.partition(".")[0] for path in fields.keys() - self.columns)}
        self._similar: dict[str, list[str]] = {}
        for name in sorted(self.names):
            self._similar.setdefault(simplified(name), []).append(name)

        keys = options.get("keys")
        self.keys = [self._key(str(key)) for key in (keys if isinstance(keys, list) else [keys])]
        self.key_columns = list(dict.fromkeys(",".join(self.keys).split(",")))
        if not self.names.issuperset(self.key_columns):  # "*", or the name of an index
            self.key_columns = unique_columns(connection, table)
        self.key_fields = {*self.key_columns, *parent_keys, *(
            name for name, column in members(options.get("rename")).items()
            if column in self.key_columns)}

    def candidates(self, name: str) -> list[str]:
        return [name] if name in self.names else self._similar.get(simplified(name), [])

    def find_all(self, names: Iterable[str], line: int) -> list[str | None]:
        """The field for each name of a header or a JSON row, or None if that is to be dropped."""
        found: dict[str, str] = {}
        fields: list[str | None] = []
        for name in names:
            candidates = self.candidates(name)
            if len(candidates) > 1:
                raise Refusal(f'line {line}: "{name}" could be {" or ".join(candidates)}. '
                              "Spell it exactly as the column.")
            if not candidates and not self.drops_unknown:
                raise self._unknown(name, line)
            field = candidates[0] if candidates else None
            if field in found:
                raise Refusal(f'line {line}: "{found[field]}" and "{name}" are both for {field}. '
                              "Remove one of them.")
            if field:
                found[field] = name
            fields.append(field)
        return fields

    def _unknown(self, name: str, line: int) -> Refusal:
        close = difflib.get_close_matches(simplified(name), self._similar, n=1)
        advice = (f"Did you mean {self._similar[close[0]][0]}?" if close
                  else f"It has {', '.join(self.columns)}.")
        return Refusal(f'line {line}: table {self.name} has no column "{name}". {advice}\n'
                       "To map or drop the name, pass --options with \"rename\" or "
                       '"unknown_fields": "ignore".')

    def _key(self, key: str) -> str:
        """Spells a key's columns as the table does. "*" and the name of an index stay."""
        names = [name.strip() for name in key.split(",")]
        return ",".join(found[0] if len(found := self.candidates(name)) == 1 else name
                        for name in names)


def column_types(connection: Connection[Any], table: sql.Composable) -> dict[str, str | None]:
    """A result shows the base type of a domain, which is what reads the text."""
    described = connection.execute(sql.SQL("SELECT * FROM {} LIMIT 0").format(table)).description
    return {column.name: type_name_of(column.type_code) for column in described or ()}


def type_name_of(oid: int) -> str | None:
    info = types.get(oid)
    return None if info is None else info.name + ("[]" if oid == info.array_oid else "")


def unique_columns(connection: Connection[Any], table: str) -> list[str]:
    """Only pg_depend has the columns of an index's expressions."""
    return [name for name, in connection.execute(
        """SELECT attname FROM pg_attribute
           WHERE attrelid = %s::regclass AND EXISTS (
               SELECT FROM pg_index
               LEFT JOIN pg_depend ON (classid, objid) = ('pg_class'::regclass, indexrelid)
               WHERE indrelid = attrelid AND indisunique
                 AND (attnum = ANY (indkey) OR (refobjid, refobjsubid) = (attrelid, attnum)))
           ORDER BY attnum""", [table])]


def referenced_types(connection: Connection[Any], table: str, column: str) -> dict[str, str | None]:
    parent = connection.execute(
        """SELECT nspname, relname
           FROM pg_constraint
           JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
           JOIN pg_class ON pg_class.oid = confrelid
           JOIN pg_namespace ON pg_namespace.oid = relnamespace
           WHERE conrelid = %s::regclass AND attname = %s AND NOT relispartition""",
        [table, column]).fetchone()
    return column_types(connection, sql.Identifier(*parent)) if parent else {}
