"""Random table definitions, described so that both SQL and the model can be made from them."""

from dataclasses import dataclass, field
from random import Random
from typing import Any

from support.client import literal, quoted

Row = dict[str, Any]

# Above every id that an input makes up.
FIRST_DRAWN_ID = 1_000_000_000
FORBIDDEN_AMOUNT = 13
LOWEST_STOCK = -1
KEY_COLUMNS = ("a", "b", "Mixed Case", "order")


@dataclass
class Column:
    name: str
    type: str
    not_null: bool = False
    default: Any = None
    drawn: str | None = None  # the clause that gives it a sequence
    doubles: str | None = None  # generated as twice this column

    def definition(self) -> str:
        clauses = [quoted(self.name), self.type]
        if self.not_null:
            clauses.append("NOT NULL")
        if self.default is not None:
            clauses.append(f"DEFAULT {literal(self.default)}")
        if self.drawn:
            clauses.append(self.drawn)
        if self.doubles:
            clauses.append(f"GENERATED ALWAYS AS ({quoted(self.doubles)} * 2) STORED")
        return " ".join(clauses)


@dataclass
class Index:
    name: str
    columns: tuple[str, ...]
    lowered: frozenset[str] = frozenset()
    live_only: bool = False
    nulls_equal: bool = False
    primary: bool = False

    def definition(self) -> str:
        parts = ", ".join(f"lower({quoted(name)})" if name in self.lowered else quoted(name)
                          for name in self.columns)
        if self.primary:
            return f"ALTER TABLE t ADD CONSTRAINT {self.name} PRIMARY KEY ({parts})"
        return (f"CREATE UNIQUE INDEX {self.name} ON t ({parts})"
                + " NULLS NOT DISTINCT" * self.nulls_equal
                + " WHERE gone IS NULL" * self.live_only)

    def value(self, row: Row) -> tuple | None:
        """What the index would hold for the row, if that can equal another row's."""
        value = tuple(row[name].lower() if name in self.lowered and row[name] else row[name]
                      for name in self.columns)
        return None if None in value and not self.nulls_equal else value

    def covers(self, row: Row) -> bool:
        return not self.live_only or row["gone"] is None


@dataclass
class Table:
    """Always named t. `extras` are further statements, of which the model knows nothing."""

    columns: dict[str, Column]
    indexes: list[Index]
    partitioned_by: str | None = None
    extras: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)  # statements that make its columns' types

    @property
    def primary_key(self) -> tuple[str, ...]:
        return next((index.columns for index in self.indexes if index.primary), ())

    @property
    def draws_ids(self) -> bool:
        return any(column.drawn for column in self.columns.values())

    def definition(self) -> str:
        columns = [column.definition() for column in self.columns.values()]
        columns.append(f"CONSTRAINT lucky CHECK (amount <> {FORBIDDEN_AMOUNT})")
        partitioning = f" PARTITION BY HASH ({quoted(self.partitioned_by or '')})"
        statements = [
            *self.types,
            f"CREATE SEQUENCE ids START {FIRST_DRAWN_ID}",
            "CREATE TABLE t (dropped int,\n  " + ",\n  ".join(columns) + ")"
            + partitioning * bool(self.partitioned_by),
            "ALTER TABLE t DROP dropped"]
        for remainder in range(2) if self.partitioned_by else ():
            statements += [
                f"CREATE TABLE t{remainder} ({', '.join(columns[::1 - 2 * remainder])})",
                f"ALTER TABLE t ATTACH PARTITION t{remainder}"
                f" FOR VALUES WITH (MODULUS 2, REMAINDER {remainder})"]
        statements += [index.definition() for index in self.indexes] + self.extras
        return "".join(f"{statement};\n" for statement in statements)


def random_table(random: Random, server_version: int, quirks: float = 1) -> Table:
    keys = [random_key_column(random, name, quirks) for name in KEY_COLUMNS]
    columns = keys + [
        Column("amount", "int", default=random.choice([None, 0])),
        Column("name", "varchar(3)", random.random() < 0.2, random.choice([None, "new"])),
        Column("price", "numeric"),
        Column("doc", "jsonb", default=random.choice([None, {}, {"p": {"q": 0}, "r": 0}])),
        Column("revision", "int"),
        Column("seen", "timestamptz"),
        Column("gone", "int", default=1 if random.random() < 0.04 * quirks ** 2 else None)]
    partitioned_by = keys[0].name if random.random() < 0.15 else None
    indexes = []

    if partitioned_by is None and random.random() < 0.75:
        drawn = "DEFAULT nextval('ids')" if random.random() < 0.85 else None
        columns.append(Column("id", "bigint", not_null=True, drawn=drawn))
        indexes.append(Index("t_pkey", ("id",), primary=True))
    if keys[-1].type == "int" and partitioned_by is None and random.random() < 0.2:
        keys[-1] = Column("twice", "int", doubles=keys[-1].name)
        columns.append(keys[-1])

    for number in range(random.choice([1, 2, 2, 2, 3, 3, 4])):
        parts = random.sample(keys, random.choice([1, 1, 1, 2]))
        lowered = frozenset(part.name for part in parts if part.type == "text"
                            and part.name != partitioned_by and random.random() < 0.3)
        names = [part.name for part in parts]
        if partitioned_by not in (None, *names):
            names.insert(0, partitioned_by)
        indexes.append(Index(f"t_key{number}", tuple(names), lowered,
                             random.random() < 0.2 * quirks,
                             random.random() < 0.1 and server_version >= 150000))
    random.shuffle(columns)
    return Table({column.name: column for column in columns}, indexes, partitioned_by)


def random_key_column(random: Random, name: str, quirks: float) -> Column:
    kind, default = random.choice([("int", 0), ("text", "k0")])
    return Column(name, kind, random.random() < 0.1,
                  default if random.random() < 0.15 * quirks else None)
