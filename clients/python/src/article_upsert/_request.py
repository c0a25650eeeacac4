"""Turns rows, keys and options from a model's names and values into the table's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ._model import Default, Field, Model
from ._values import NULL, JsonText
from .options import Keys, Names, Row

TAKING_OPTIONS = ("version", "scope", "within", "lookup", "position", "via", "delete_when")


@dataclass(frozen=True)
class Member:
    """How one member of a row is sent."""

    name: str
    encode: Callable[[Any], Any]
    column: str | None = None


def listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str) else list(names)


class Request:
    """The rows for one table: those of the call, or all the lists of one of its children.

    Call `encode` on every row, and then `finish`, which completes those rows and the options.
    """

    def __init__(self, model: Model, keys: Keys, options: Mapping[str, Any], syncs: bool) -> None:
        self.model = model
        self.syncs = syncs
        self.keys = [self._key(key) for key in listed(keys)]
        self.children: dict[str, Request] = {}
        # The required columns whose default could not be sent.
        self.unfilled: list[Field] = []
        self._members: dict[str, Member] = {}
        self._rows: list[tuple[dict[str, Any], set[str]]] = []
        self._formats = {model.column_of(name) for name in options.get("formats", ())}

        options = dict(options)
        for option, implied in (("columns", model.rules), ("scope", model.scope)):
            if implied:
                options[option] = {**implied, **options.get(option, {})}
        # These go first, since they say what the members of a row mean.
        first = [name for name in ("children", "lookup", "rename") if name in options]
        self.options = {name: self._option(name, options[name])
                        for name in dict.fromkeys([*first, *options])}
        self._paths = [name for name in self._members if "." in name]
        self._key_columns = self._find_key_columns()
        # The columns that an option reads or fills, which so get no default.
        self._taken = {column for option in TAKING_OPTIONS
                       for column in listed(self.options.get(option) or ())}
        self._dropped = {field.column for field in model.fields
                         if field.default and self._rule(field) == "ignore"} - self._taken

    def _key(self, key: Names) -> list[str]:
        names = [name.strip() for name in key.split(",")] if isinstance(key, str) else key
        return [self.model.column_of(name) for name in names]

    def _find_key_columns(self) -> set[str]:
        named = {column for key in self.keys for column in key}
        # "*" or the name of an index could stand for any of the unique fields.
        if not named <= self.model.by_column.keys():
            named |= {field.column for field in self.model.fields if field.is_unique}
        return named

    def _option(self, option: str, value: Any) -> Any:
        column_of = self.model.column_of
        match option, value:
            case _, None:
                return None
            case "soft_delete" | "via" | "position", _:
                return column_of(value)
            case "version" | "within" | "returning", _:
                return [column_of(name) for name in listed(value)]
            case "columns", _:
                return {self._ruled(name, rule): rule for name, rule in value.items()}
            case "formats", _:
                return {column_of(name): form for name, form in value.items()}
            case "scope" | "park", _:
                return {column_of(name): self._value(name, one) for name, one in value.items()}
            case "only_if" | "unless", _:
                return {column_of(name): alternatives(lambda one: self._value(name, one), values)
                        for name, values in value.items()}
            case "delete_when", str():
                return self._member(value).name
            case "delete_when", _:
                return {self._member(name).name: alternatives(self._member(name).encode, values)
                        for name, values in value.items()}
            case "rename", _:
                return self._rename(value)
            case "lookup", _:
                return {column_of(name): self._lookup(name, lookup)
                        for name, lookup in value.items()}
            case "children", _:
                return {name: self._child(name, child) for name, child in value.items()}
        return value

    def _ruled(self, name: str, rule: Any) -> str:
        if rule == "ignore" and name in self.model.refused:
            self._members[name] = Member(name, lambda _: NULL)
            return name
        return self.model.column_of(name)

    def _value(self, name: str, value: Any) -> JsonText:
        field = self.model.find(name)
        return field.encode(value) if field else self.model.encode_other(value)

    def _rename(self, names: Mapping[str, str]) -> dict[str, str]:
        targets = {name: self._member(target) for name, target in names.items()}
        for name, target in targets.items():
            self.model.refuse_column(name)
            self._members[name] = Member(name, target.encode, target.column)
        return {name: target.name for name, target in targets.items()}

    def _lookup(self, name: str, lookup: Mapping[str, Any]) -> dict[str, Any]:
        parent = self.model.referenced(name)
        by = {}
        for parent_name, source in lookup["by"].items():
            field = self.model.by_name.get(source)
            if field is None or field is self.model.find(name):
                if source != self.model.column_of(name):
                    self.model.refuse_column(source)
                parent_field = parent.find(parent_name)
                self._members[source] = Member(
                    source, parent_field.encode if parent_field else self.model.encode_other)
            by[parent.column_of(parent_name)] = self._member(source).name
        return {**lookup, "by": by}

    def _child(self, name: str, described: Mapping[str, Any]) -> dict[str, Any]:
        self.model.refuse_column(name)
        options = dict(described)
        model = self.model.child(options.pop("table"))
        if model.scope:
            raise TypeError(f"{model.source.__name__} shares its table, so it cannot be a child")
        keys, wrapper = options.pop("keys"), options.pop("as", None)
        child = self.children[name] = Request(model, keys, options, syncs=True)

        def encode_list(rows: Any) -> Any:
            if not isinstance(rows, list | tuple):
                return self.model.encode_other(rows)
            return [child.encode(row if wrapper is None or isinstance(row, Mapping)
                                 else {wrapper: row}) for row in rows]

        self._members[name] = Member(name, encode_list)
        child.options.update(table=model.sql_name(), keys=child.key_names())
        return child.options

    def _member(self, name: str) -> Member:
        if name not in self._members:
            field = self.model.find(name)
            if field is None:
                self._members[name] = Member(name, self.model.encode_other)
            else:
                is_raw = field.column in self._formats
                self._members[name] = Member(
                    field.column, self.model.encode_other if is_raw else field.encode, field.column)
        return self._members[name]

    def key_names(self) -> list[str]:
        return [",".join(key) for key in self.keys]

    def encode(self, row: Row) -> dict[str, Any]:
        if not isinstance(row, Mapping):
            raise TypeError(f"a row must be a mapping from names to values, "
                            f"not {type(row).__name__}")
        given: set[str] = set()
        encoded = self._encode_members(row, "", given)
        self._rows.append((encoded, given))
        return encoded

    def _encode_members(self, row: Row, prefix: str, given: set[str]) -> dict[str, Any]:
        encoded: dict[str, Any] = {}
        for name, value in row.items():
            path = prefix + name
            member = self._member(path)
            sent_as = name if prefix else member.name
            if member.column in self._dropped:
                continue
            if sent_as in encoded:
                raise TypeError(f"a row gives {name!r} twice, under two names")
            if (self._paths and member.column is None and isinstance(value, Mapping)
                    and any(known.startswith(path + ".") for known in self._paths)):
                encoded[sent_as] = self._encode_members(value, path + ".", given)
                continue
            try:
                encoded[sent_as] = member.encode(value)
            except Exception as error:
                error.add_note(f"The value is for {path!r}. Nothing was written.")
                raise
            if value is None and self.options.get("skip_nulls"):
                continue
            if member.column:
                given.add(member.column)
            # A null step makes every field below it null.
            for known in self._paths if value is None else ():
                column = self._members[known].column
                if column and column not in self._dropped and known.startswith(path + "."):
                    given.add(column)
        return encoded

    def finish(self) -> None:
        """Adds the values that the ORM would have supplied, with the rules that they need."""
        for field in self.model.fields:
            if field.column in self._taken or self._rule(field) == "revision":
                continue
            if field.on_update and self._rule(field) in (None, "touch"):
                self._touch(field, field.on_update)
            elif field.default and self.options.get("insert", True):
                self._supply(field, field.default)
        for child in self.children.values():
            child.finish()
            self.unfilled += child.unfilled

    def _rule(self, field: Field) -> Any:
        rules = self.options.get("columns") or {}
        has_own = field.column in self._key_columns or field.on_update
        return rules.get(field.column, None if has_own else rules.get("*"))

    def _set_rule(self, field: Field, rule: str) -> None:
        self.options["columns"] = {**self.options.get("columns", {}), field.column: rule}

    def _lacking(self, field: Field) -> list[tuple[dict[str, Any], set[str]]]:
        return [(row, given) for row, given in self._rows if field.column not in given]

    def _touch(self, field: Field, on_update: Default) -> None:
        self._set_rule(field, "touch")
        for row, _ in self._lacking(field):
            if on_update.make is None:
                raise TypeError(f"only the ORM can compute {field.name!r} on an update: "
                                "give it in every row, or give it a rule")
            row[field.column] = on_update.make()

    def _supply(self, field: Field, default: Default) -> None:
        lacking = self._lacking(field)
        is_key = field.column in self._key_columns
        # Rows that lack a key would all match each other on a constant.
        if not lacking or (is_key and default.is_constant):
            return
        # The default must not replace a stored value, but a rule holds for all the rows of a call.
        is_mark = field.column == self.options.get("soft_delete")
        can_keep_stored = (len(lacking) == len(self._rows) or field.is_primary or is_mark
                           or self.keys == [[field.column]] or self._rule(field) == "insert_only")
        if default.make is None or not can_keep_stored:
            if field.defaults_to_null:
                raise TypeError(unfilled_message(field))
            self.unfilled.append(field)
            return

        if not is_mark:
            self._set_rule(field, "insert_only")
        needs_key = self.syncs and is_key and self.options.get("keyless") != "insert"
        for row, given in lacking:
            if not needs_key or given & self._key_columns:
                row[field.column] = default.make()


def alternatives(encode: Callable[[Any], Any], values: Any) -> Any:
    is_list = isinstance(values, list | tuple | set)
    return [encode(value) for value in values] if is_list else encode(values)


def unfilled_message(field: Field) -> str:
    return (f"The default of {field.name!r} is the ORM's, and cannot be sent for just some rows. "
            "Give the field in every row, or give its column a default in the database.")
