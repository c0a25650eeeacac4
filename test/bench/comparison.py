"""Runs contenders in interleaved rounds, checks that they did the same work, and compares them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

import psycopg

ARTICLES = """
    DROP TABLE IF EXISTS articles;
    CREATE TABLE articles (
      id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, external_key text NOT NULL UNIQUE,
      slug text NOT NULL UNIQUE, title text NOT NULL) WITH (autovacuum_enabled = off);
    INSERT INTO articles (external_key, slug, title)
    SELECT 'feed-' || n, 'slug-' || n, 'Title ' || n FROM generate_series(0, {rows} - 1) AS n;"""


def checksum(columns: str, table: str = "articles") -> str:
    return f"SELECT count(*), sum(hashtext(ROW({columns})::text)) FROM {table}"


class Sample(NamedTuple):
    rows: int
    seconds: float


@dataclass
class Work:
    """`set_up` runs before each contender, and `state` must give the same for all afterwards.

    The first contender is ours. `targets` holds the ratios to reach, by peer.
    """

    name: str
    set_up: str
    contenders: Mapping[str, Callable[[], Sample]]
    targets: Mapping[str, float] = field(default_factory=dict)
    state: str = checksum("external_key, slug, title")


class Comparison(NamedTuple):
    work: str
    peer: str
    rate: float
    peer_rate: float
    ratios: list[float]
    wal: float
    peer_wal: float
    target: float | None

    @property
    def ratio(self) -> float:
        return median(self.ratios)

    def __str__(self) -> str:
        verdict = "" if self.target is None else (
            f"{self.target}" + (" (missed)" if self.ratio < self.target else ""))
        return (f"| {self.work} | {self.peer} | {self.rate:,.0f} | {self.peer_rate:,.0f} "
                f"| **{self.ratio:.2f}** ({min(self.ratios):.2f}–{max(self.ratios):.2f}) "
                f"| {verdict} | {self.wal:.0f} : {self.peer_wal:.0f} |")


HEADING = ("| Work | Peer | Our rows/s | Peer's | Ratio (range) | Goal | WAL bytes a row |\n"
           "|---|---|--:|--:|--:|--:|--:|")


def prepare(connection: psycopg.Connection, set_up: str) -> None:
    # First, so that no checkpoint and no full-page write falls into the measurement.
    connection.execute("CHECKPOINT")
    connection.execute(set_up)
    connection.execute("VACUUM ANALYZE")


def compare(connection: psycopg.Connection, work: Work, rounds: int) -> list[Comparison]:
    names = list(work.contenders)
    rates: dict[str, list[float]] = {name: [] for name in names}
    wal: dict[str, list[float]] = {name: [] for name in names}
    states = {}

    def wal_position() -> float:
        return float(connection.execute("SELECT pg_current_wal_insert_lsn() - '0/0'").fetchone()[0])

    for number in range(rounds):
        for name in reversed(names) if number % 2 else names:
            prepare(connection, work.set_up)
            before, start = connection.execute(work.state).fetchall(), wal_position()
            sample = work.contenders[name]()
            rates[name].append(sample.rows / sample.seconds)
            wal[name].append((wal_position() - start) / sample.rows)
            states[name] = connection.execute(work.state).fetchall()
            if states[name] == before or any(state != states[name] for state in states.values()):
                raise SystemExit(f"{work.name}: not the same work, from {before} to {states}")

    ours, *peers = names
    return [Comparison(work.name, peer, median(rates[ours]), median(rates[peer]),
                       [a / b for a, b in zip(rates[ours], rates[peer])],
                       median(wal[ours]), median(wal[peer]), work.targets.get(peer))
            for peer in peers]
