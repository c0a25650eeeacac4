"""What a call needs to know about a table. Each library's module describes its own models."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ._values import JsonText, encode

Encoder = Callable[[Any], JsonText]


@dataclass(frozen=True)
class Default:
    """A value that the ORM supplies itself, and the server knows nothing of."""

    make: Callable[[], JsonText] | None  # None if only the ORM can compute it
    is_constant: bool = False


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    column: str
    encode: Encoder
    default: Default | None = None
    on_update: Default | None = None
    defaults_to_null: bool = False  # on the server, where a lost default would then go unnoticed
    is_primary: bool = False
    is_unique: bool = False  # alone or with others


class Model:
    """A table. This base class knows no fields, so every name is taken for a column's."""

    def __init__(self, source: Any, fields: Iterable[Field] = ()) -> None:
        self.source = source
        self.fields = list(fields)
        self.by_name = {field.name: field for field in self.fields}
        self.by_column = {field.column: field for field in self.fields}
        # The fields that an object cannot be made without.
        self.identity = [field.name for field in self.fields if field.is_primary]
        # The model's attributes that no row can give, each with the reason.
        self.refused: dict[str, str] = {}
        # The rules and the scope that the model itself calls for.
        self.rules: dict[str, str] = {}
        self.scope: dict[str, Any] = {}

    def find(self, name: str) -> Field | None:
        """Returns None for a name that the model does not know, which the server then judges."""
        if name in self.by_name:
            return self.by_name[name]
        if name in self.refused:
            raise TypeError(f"{name!r} {self.refused[name]}")
        self.refuse_column(name)
        return None

    def refuse_column(self, name: str) -> None:
        """The server would take a member of this name for that field, but not encoded as one."""
        if name in self.by_column and self.by_column[name].name != name:
            raise TypeError(f"{name!r} is the column of a field: write "
                            f"{self.by_column[name].name!r}, or choose another name")

    def column_of(self, name: str) -> str:
        field = self.find(name)
        return field.column if field else name

    def name_of(self, column: str) -> str:
        return self.by_column[column].name if column in self.by_column else column

    def encode_other(self, value: Any) -> JsonText:
        """Encodes a value that is for no field."""
        return encode(value)

    def sql_name(self) -> Any:
        return quote_table(self.source)

    def child(self, table: Any) -> "Model":
        """The model that `table` names in the option `children`."""
        raise NotImplementedError

    def referenced(self, name: str) -> "Model":
        """The model that the foreign key on this field refers to."""
        return self


def quote_name(name: str) -> str:
    return '"%s"' % name.replace('"', '""')


def quote_table(table: str) -> str:
    """Quotes `users` or `app.users`. Case counts, and only a part with a dot needs quotes."""
    part = r'"(?:[^"]|"")+"|[^."]+'
    match = re.fullmatch(rf"(?:({part})\.)?({part})", table)
    if not match:
        raise ValueError(f"{table!r} is not the name of a table")
    return ".".join(name if name[0] == '"' else f'"{name}"' for name in match.groups() if name)
