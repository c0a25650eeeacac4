"""Runs contenders in interleaved rounds, checks that they did the same work, and compares them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import psycopg

# The indexes come last, which is much quicker.
ARTICLES = """
    DROP TABLE IF EXISTS articles;
    CREATE TABLE articles (
      id bigint GENERATED ALWAYS AS IDENTITY, external_key text NOT NULL,
      slug text NOT NULL, title text NOT NULL) WITH (autovacuum_enabled = off);
    INSERT INTO articles (external_key, slug, title)
    SELECT 'feed-' || n, 'slug-' || n, 'Title ' || n FROM generate_series(0, {rows} - 1) AS n;
    ALTER TABLE articles ADD PRIMARY KEY (id), ADD UNIQUE (external_key), ADD UNIQUE (slug);"""


def checksum(columns: str, table: str = "articles") -> str:
    return f"SELECT count(*), sum(hashtext(ROW({columns})::text)) FROM {table}"


class Sample(NamedTuple):
    rows: int
    seconds: float


@dataclass
class Work:
    """`set_up` makes `table` anew for each contender, and all must leave the same in `columns`.

    The first contender is ours. `inputs` runs once, and makes the tables that they only read.
    """

    name: str
    set_up: str
    contenders: Mapping[str, Callable[[], Sample]]
    inputs: str = ""
    table: str = "articles"
    columns: str = "external_key, slug, title"


HEADING = ("| Work | Peer | Our rows/s | Peer's | Ratio (range) | WAL bytes a row |\n"
           "|---|---|--:|--:|--:|--:|")


def with_range(ratios: list[float]) -> str:
    return f"**{median(ratios):.2f}** ({min(ratios):.2f}–{max(ratios):.2f})"


def prepare(connection: psycopg.Connection, set_up: str, table: str = "") -> None:
    # First, so that no checkpoint and no full-page write falls into the measurement.
    connection.execute("CHECKPOINT")
    connection.execute(set_up)
    connection.execute(f"VACUUM ANALYZE {table}")


def compare(connection: psycopg.Connection, work: Work, rounds: int) -> Iterator[str]:
    """A line of the table for each peer."""
    names = list(work.contenders)
    rates: dict[str, list[float]] = {name: [] for name in names}
    wal: dict[str, list[float]] = {name: [] for name in names}
    before, states = None, {}

    def wal_position() -> float:
        return float(connection.execute("SELECT pg_current_wal_insert_lsn() - '0/0'").fetchone()[0])

    def state() -> tuple:
        return connection.execute(checksum(work.columns, work.table)).fetchone()

    if work.inputs:
        prepare(connection, work.inputs)
    for number in range(rounds):
        for name in reversed(names) if number % 2 else names:
            prepare(connection, work.set_up, work.table)
            before, start = before or state(), wal_position()
            sample = work.contenders[name]()
            rates[name].append(sample.rows / sample.seconds)
            wal[name].append((wal_position() - start) / sample.rows)
            states[name] = state()
            if states[name] == before or len(set(states.values())) > 1:
                raise SystemExit(f"{work.name}: not the same work, from {before} to {states}")

    ours, *peers = names
    for peer in peers:
        yield (f"| {work.name} | {peer} | {median(rates[ours]):,.0f} | {median(rates[peer]):,.0f} "
               f"| {with_range([a / b for a, b in zip(rates[ours], rates[peer])])} "
               f"| {median(wal[ours]):,.0f} : {median(wal[peer]):,.0f} |")
