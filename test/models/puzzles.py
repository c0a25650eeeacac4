"""Batches of a few sparse rows on a crowded table, where the order of writing decides most.

Rows that give all their keys rarely show whether the engine foresees the rest: a composite key
that is half given, a default, a row that enters a partial index, a unique column that is no key.
"""

from random import Random

from .batch_cases import Case
from .calls import Call
from .tables import Column, Index, Row, Table

BATCHES_PER_TABLE = 60
STORED_ROWS = 3

# The values of each column. 0 may be its default.
VALUES = {"a": [0, 1], "b": [0, 1], "partial": [0, 0, 1], "plain": [0, 1, 2, 3, None],
          "gone": [None, 1], "amount": [0, 1]}
INDEXES = [Index("by_pair", ("a", "b")), Index("by_partial", ("partial",), live_only=True),
           Index("by_plain", ("plain",))]


def cases(random: Random, _server_version: int) -> list[Case]:
    defaults = {"a": 0, "b": 0, "partial": 0, "gone": 1}
    columns = [Column(name, "int", default=random.choice([defaults.get(name)] * 2 + [None]))
               for name in ["id", *VALUES]]
    indexes = random.sample(INDEXES, random.choice([1, 1, 2]))
    table = Table({column.name: column for column in columns},
                  [Index("by_id", ("id",)), *indexes])

    fields = [name for index in indexes for name in index.columns + ("gone",) * index.live_only]
    call = Call(["id"] + [index.name for index in indexes if random.random() < 0.8],
                {"insert_only": [name for name in fields if random.random() < 0.2],
                 "return_columns": ["*"]}, "row")
    stored = [{"id": number} | chosen(random, list(VALUES), 1) for number in range(STORED_ROWS)]
    return [Case(table, call, stored, sparse_rows(random, [*fields, "amount"]))
            for _ in range(BATCHES_PER_TABLE)]


def sparse_rows(random: Random, fields: list[str]) -> list[Row]:
    ids = random.sample([*range(STORED_ROWS + 2), None], random.choice([2, 3, 3, 4]))
    return [({} if number is None else {"id": number}) | chosen(random, fields, 0.55)
            for number in ids]


def chosen(random: Random, fields: list[str], share: float) -> Row:
    return {name: random.choice(VALUES[name]) for name in fields if random.random() < share}
