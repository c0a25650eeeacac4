"""The forms in which input rows reach a call, as SQL."""

import json
from dataclasses import dataclass
from typing import Any

from support.client import json_literal, literal, quoted

from .tables import Row

# "unknown" is a bare literal.
JSON_FORMS = ("unknown", "jsonb", "json", "text", "varchar")


@dataclass(frozen=True)
class Form:
    """One of JSON_FORMS; "table" or "records", whose fields have the `types` given; or "calls",
    for one statement that makes a single call for each row."""

    name: str = "unknown"
    types: dict[str, str] | None = None
    bare: bool = False  # the only row comes by itself, not in an array

    def staging(self, rows: list[Row]) -> str:
        """What must run before the call. The rows are stored in reverse, to show a lost order."""
        if not self.types:
            return ""
        columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in self.types.items())
        script = f"CREATE TABLE stage (line int, {columns});\n"
        if lines := [values({"line": line} | row, self.types) for line, row in enumerate(rows)]:
            script += "INSERT INTO stage VALUES\n  " + ",\n  ".join(reversed(lines)) + ";\n"
        return script

    def argument(self, rows: list[Row]) -> str:
        if self.name == "table":
            return "'stage'::regclass"
        if self.name == "records":
            fields = ", ".join(map(quoted, self.types))
            query = f"(SELECT q FROM (SELECT {fields} FROM stage ORDER BY line) AS q)"
            return query if self.bare else f"ARRAY{query}"
        cast = "" if self.name == "unknown" else f"::{self.name}"
        return json_literal(rows[0] if self.bare else rows) + cast


def values(row: Row, types: dict[str, str]) -> str:
    return "(" + ", ".join(constant(value, types.get(name)) for name, value in row.items()) + ")"


def constant(value: Any, kind: str | None) -> str:
    """A list is JSON, unless it is meant for an array."""
    if not isinstance(value, list):
        return literal(value)
    if kind and kind.endswith("[]"):
        return literal("{" + json.dumps(value)[1:-1] + "}")
    return json_literal(value)
