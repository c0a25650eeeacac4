"""What holds after every sync that succeeds, whatever else wrote to its table.

The row of each input that matched or was inserted is there, its key finds it, and no foreign key
has changed a column that it gives. And no row is deleted that an input could have meant.
"""

from collections.abc import Iterator

from .sync_model import Model
from .sync_rules import Input
from .sync_tables import Row

APPLIED = ("inserted", "updated", "unchanged")


def broken_promises(model: Model, results: list[dict], rows: list[Row]) -> Iterator[str]:
    """`rows` is the table afterwards, in which new rows have no id."""
    by_ord = {result["ord"]: result for result in results}
    deletes = any(result["action"] == "deleted" for result in results)
    for input in model.inputs:
        result = by_ord.get(input.ord, {"action": "unchanged", "error": None})
        faults = [fault_of_row(model, input, result["action"], rows, deletes),
                  deletes and doubt_about_deletes(model, input, result["error"], rows)]
        yield from (f"input {input.ord} is {result['action']}, but {fault}"
                    for fault in faults if fault)


def fault_of_row(model: Model, input: Input, action: str, rows: list[Row],
                 deletes: bool) -> str | None:
    table = model.table
    if not input.match and action != "inserted":
        return None
    candidates = [row for row in rows if row["id"] == (input.match and input.match["id"])]
    if not candidates:
        return "its row is gone"

    # A trigger may rewrite keys in a sync that deletes nothing.
    if (deletes or not table.rewrites_keys) and not input.is_new:
        candidates = [row for row in candidates
                      if any(key.value(row) == value for key, value in input.keys.items())]
        if not candidates:
            return "no key finds its row"

    wanted = input.values if action in APPLIED else input.match
    columns = [column for column in (*table.prefix, "parent")
               if table.reference and column in input.values]
    if not any(all(row[column] == wanted[column] for column in columns) for row in candidates):
        return f"a foreign key has changed {columns} in {candidates}"
    return None


def doubt_about_deletes(model: Model, input: Input, error: dict | None,
                        rows: list[Row]) -> str | None:
    if model.matches(input):
        return None
    if input.has_unreadable_key:
        return "rows were deleted although its key is unreadable"
    # If the input collides in another index first, its key is never tried.
    other = model.table.indexes[0]
    if (model.table.lowers_key and error and error["code"] == "23505"
            and other.value(input.values) not in map(other.value, model.case.stored)):
        [key] = model.table.keys
        stored_as = key.value(input.values | {"b": input.values["b"].lower()})
        meant = model.by_key.get((key, stored_as))
        if meant in model.missing() and any(
                row["id"] == meant["id"] and row.get(model.table.tombstone) for row in rows):
            return f"the row that holds its key was marked as deleted: {meant}"
    return None
