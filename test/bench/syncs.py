"""upsert_sync of a whole table and of a small scope, beside a DELETE and an upsert in plain SQL."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from batches import KEYS, once
from calls import callers
from comparison import Work
from support import Database

KEY_COLUMNS = {"external_key": "text", "slug": "text"}
NARROW = {"title": "text"}
# These are the values of row k.
VALUES = {"text": "'Some words about ' || k", "int": "k", "numeric": "round(k / 7.0, 2)",
          "timestamptz": "timestamptz '2026-01-01' + k * interval '1 s'", "boolean": "k % 2 = 0",
          "date": "date '2026-01-01' + k % 1000", "bigint": "k * 1000::bigint"}
WIDE = NARROW | {f"{name}_{n}": name for name in VALUES for n in range(3)}


class Shape(NamedTuple):
    """A table and its snapshot, which differ by inserts, updates and deletes in equal parts."""

    rows: int
    percent: int
    others: Mapping[str, str] = NARROW
    as_text: bool = False

    @property
    def columns(self) -> dict[str, str]:
        return {**KEY_COLUMNS, **self.others}

    def name(self) -> str:
        return (f"upsert_sync, {self.rows:,} rows of {len(self.columns)} columns"
                f"{' staged as text' if self.as_text else ''}, {self.percent}% differ")

    def select(self, title: str, as_text: bool = False) -> str:
        values = ({name: VALUES[kind] for name, kind in self.columns.items()}
                  | {"external_key": "'feed-' || k", "slug": "'slug-' || k", "title": title})
        return "SELECT " + ", ".join(f"({value}){'::text' if as_text else ''} AS {name}"
                                     for name, value in values.items())

    def table(self) -> str:
        title = "'Title ' || k"
        return f"""
            DROP TABLE IF EXISTS articles;
            CREATE TABLE articles (id bigint GENERATED ALWAYS AS IDENTITY,
              {', '.join(f'{name} {kind} NOT NULL' for name, kind in self.columns.items())})
              WITH (autovacuum_enabled = off);
            INSERT INTO articles ({', '.join(self.columns)})
            {self.select(title)} FROM generate_series(0, {self.rows - 1}) AS k;
            ALTER TABLE articles
              ADD PRIMARY KEY (id), ADD UNIQUE (external_key), ADD UNIQUE (slug);"""

    def snapshot(self) -> str:
        """For each row that has changed, another has left and a new one has come."""
        # These are rows in 300. No row stays as it is once half of them have left.
        share = self.percent if self.percent < 100 else 150
        title = f"CASE WHEN n % 300 < {2 * share} THEN 'New title ' ELSE 'Title ' END || k"
        return f"""
            DROP TABLE IF EXISTS stage;
            CREATE TABLE stage AS {self.select(title, self.as_text)}
            FROM generate_series(0, {self.rows - 1}) AS n,
              LATERAL (SELECT n + CASE WHEN n % 300 < {share} THEN {self.rows} ELSE 0 END) AS s (k)
            ORDER BY md5(n::text);"""

    def statements(self, version: int) -> dict[str, str]:
        def listed(template: str, columns: Mapping[str, str]) -> str:
            return ", ".join(template.format(name=name, kind=kind)
                             for name, kind in columns.items())

        written = {"slug": "text", **self.others}
        names, new = listed("{name}", self.columns), listed("s.{name}::{kind}", self.columns)
        stored = listed("a.{name}", written)

        def merge(more: str) -> str:
            return f"""
                MERGE INTO articles a USING stage s ON a.external_key = s.external_key {more}
                WHEN MATCHED AND ({stored}) IS DISTINCT FROM ({listed("s.{name}::{kind}", written)})
                  THEN UPDATE SET {listed("{name} = s.{name}::{kind}", written)}
                WHEN NOT MATCHED THEN INSERT ({names}) VALUES ({new})"""

        statements = {"ours": SYNC}
        if version >= 150000:
            statements["DELETE, MERGE"] = DELETE + merge("")
        if version >= 170000:
            statements["MERGE BY SOURCE"] = merge("WHEN NOT MATCHED BY SOURCE THEN DELETE")
        if version < 150000 or self == SHAPES[-1]:
            statements["DELETE, ON CONFLICT"] = DELETE + f"""
                INSERT INTO articles AS a ({names}) SELECT {new} FROM stage s
                ON CONFLICT (external_key)
                DO UPDATE SET {listed("{name} = excluded.{name}", written)}
                WHERE ({stored}) IS DISTINCT FROM ({listed("excluded.{name}", written)})"""
        return statements


SHAPES = [Shape(1000, 1), Shape(10_000, 1), Shape(100_000, 1), Shape(100_000, 1, WIDE),
          Shape(100_000, 1, WIDE, as_text=True), Shape(100_000, 30), Shape(100_000, 100),
          Shape(1_000_000, 1)]

SYNC = f"""SELECT count(*)
           FROM upsert_sync(NULL::articles, 'stage'::regclass, {KEYS}, '{{"max_deletes": -1}}')"""
DELETE = """
    DELETE FROM articles a
    WHERE NOT EXISTS (SELECT FROM stage s WHERE s.external_key = a.external_key);"""

ITEMS = """
    BEGIN; DROP TABLE IF EXISTS items; COMMIT;
    CREATE TABLE items (order_id int, line int, quantity int NOT NULL)
      WITH (autovacuum_enabled = off);
    {distribute}
    INSERT INTO items SELECT n / 10, n % 10, 1 FROM generate_series(0, {rows} - 1) AS n;
    ALTER TABLE items ADD PRIMARY KEY (order_id, line);"""

# Of an order's ten items, eight stay, one changes, and one gives way to a new one.
LINES = [{"line": line, "quantity": 1} for line in range(8)]
NEW_ITEMS = (f"""format('{json.dumps(LINES)[:-1]}, {{"line": 8, "quantity": %s}}, """
             """{"line": %1$s, "quantity": 1}]', :v::int + 9)::jsonb""")
SYNC_ORDER = f"""
SELECT * FROM upsert_sync(NULL::items, {NEW_ITEMS}, '{{"order_id,line"}}',
  jsonb_build_object('scope', jsonb_build_object('order_id', :k::int)));"""
REPLACE_ORDER = """
BEGIN;
DELETE FROM items
WHERE order_id = :k AND line <> ALL (ARRAY[0, 1, 2, 3, 4, 5, 6, 7, 8, :v::int + 9]);
INSERT INTO items AS i {rows}
ON CONFLICT (order_id, line) DO UPDATE SET quantity = excluded.quantity
WHERE i.quantity <> excluded.quantity RETURNING *;
COMMIT;""".format(rows="VALUES " + ", ".join(
    [*(f"(:k, {line}, 1)" for line in range(8)), "(:k, 8, :v::int + 9), (:k, :v::int + 9, 1)"]))


def one_order(database: Database, rows: int, transactions: int, distribute: str = "") -> Work:
    """Its rate counts orders."""
    orders = rf"""
        \set k random(0, {rows // 10 // 16 - 1}) * 16 + :client_id
        \set v random(1, 1000000)
        """
    scripts = {"ours": SYNC_ORDER, "DELETE, ON CONFLICT": REPLACE_ORDER}
    return Work("upsert_sync, one order's 10 items", ITEMS.format(rows=rows, distribute=distribute),
                callers(database, orders, scripts, 16, transactions),
                table="items", columns="order_id, line, quantity")


def works(database: Database) -> Iterator[Work]:
    connection = database.connect(prepare_threshold=None)
    for shape in SHAPES:
        statements = shape.statements(connection.info.server_version)
        yield Work(shape.name(), shape.table(),
                   {name: partial(once, connection, statement, shape.rows)
                    for name, statement in statements.items()},
                   shape.snapshot(), columns=", ".join(shape.columns))
    yield one_order(database, 1_000_000, 8000)
