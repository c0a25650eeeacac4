"""The ways to run and measure the works of cliffs.py."""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import psycopg
from comparison import with_range
from scale import private_megabytes
from support import Database

HEADING = ("| Table and work | Peer | Our ms | Peer's | Times as long (range) | Ours : peer's |\n"
           "|---|---|--:|--:|--:|---|")


class Run(NamedTuple):
    seconds: float
    counts: Mapping[str, float] = {}


Contender = Callable[[Database], Run]


@dataclass
class Cliff:
    """`tables` runs once and `reset` before each run, after which `state` must agree.

    The first contender is ours.
    """

    name: str
    tables: Sequence[str]
    reset: str
    contenders: Mapping[str, Contender]
    state: str = "SELECT count(*), sum(hashtext(t::text)) FROM t"


def connect(database: Database, settings: str = "") -> psycopg.Connection:
    """No commit waits for the disk, which would hide the time of a single call."""
    connection = database.connect(prepare_threshold=None)
    connection.execute(f"SET synchronous_commit = off; {settings}")
    return connection


def timed(connection: psycopg.Connection, statement: str) -> float:
    start = time.perf_counter()
    connection.execute(statement)
    return time.perf_counter() - start


def calls(statements: Sequence[str], settings: str = "", meanwhile: str = "") -> Contender:
    """The mean time of unprepared statements but the first, and the locks that the last takes.

    Another connection runs `meanwhile` before each of them.
    """
    def run(database: Database) -> Run:
        first, *rest, last = statements
        with connect(database, settings) as connection, connect(database) as other:
            connection.execute(first)
            seconds = 0.0
            for statement in rest:
                if meanwhile:
                    other.execute(meanwhile)
                seconds += timed(connection, statement)
            with connection.transaction():
                connection.execute(last)
                [locks] = other.execute("SELECT count(*) FROM pg_locks WHERE pid = %s",
                                        [connection.info.backend_pid]).fetchone()
        return Run(seconds / len(rest), {"locks": locks})
    return run


def batches(statements: Sequence[str]) -> Contender:
    """The mean time of statements in a new backend, their transaction ids, and its peak memory."""
    def run(database: Database) -> Run:
        with connect(database) as connection, ThreadPoolExecutor() as pool:
            def next_id() -> int:
                return int(connection.execute("SELECT pg_current_xact_id()").fetchone()[0])

            pid, peak, first_id = connection.info.backend_pid, 0.0, next_id()
            seconds = pool.submit(lambda: sum(timed(connection, text) for text in statements))
            while not seconds.done():
                peak = max(peak, private_megabytes(pid))
                time.sleep(0.01)
            return Run(seconds.result() / len(statements),
                       {"ids": (next_id() - first_id - 1) / len(statements), "MB": peak})
    return run


def open_transactions(statements: Sequence[str], blocker: str) -> Contender:
    """Each statement is a new connection's first, and its transaction stays open, as does the
    blocker's."""
    def run(database: Database) -> Run:
        other = connect(database, f"BEGIN; {blocker}")
        connections = [connect(database, "SET lock_timeout = '100ms'; BEGIN") for _ in statements]
        failures, start = 0, time.perf_counter()
        for connection, statement in zip(connections, statements):
            try:
                connection.execute(statement)
            except psycopg.OperationalError:
                failures += 1
        seconds = time.perf_counter() - start
        for connection in connections:
            connection.commit()
            connection.close()
        other.rollback()
        other.close()
        return Run(seconds / len(statements), {"failures": failures})
    return run


def clients(count: int, transactions: int, write: Callable[[random.Random], str]) -> Contender:
    """The time a transaction, when several clients run them at once."""
    def client(database: Database, number: int) -> int:
        choices, deadlocks = random.Random(number), 0
        with connect(database) as connection:
            for _ in range(transactions):
                try:
                    connection.execute(write(choices))
                except psycopg.errors.DeadlockDetected:
                    deadlocks += 1
        return deadlocks

    def run(database: Database) -> Run:
        start = time.perf_counter()
        with ThreadPoolExecutor(count) as pool:
            deadlocks = sum(pool.map(client, [database] * count, range(count)))
        return Run((time.perf_counter() - start) / (count * transactions), {"40P01": deadlocks})
    return run


def cancelled(statement: str, timeout: str) -> Contender:
    """The time until a statement gives way to its timeout."""
    def run(database: Database) -> Run:
        with connect(database, f"SET statement_timeout = '{timeout}'") as connection:
            start = time.perf_counter()
            try:
                connection.execute(statement)
            except psycopg.errors.QueryCanceled:
                return Run(time.perf_counter() - start)
        raise SystemExit(f"ended before its timeout: {statement}")
    return run


def after(change: str, contender: Contender, undo: str) -> Contender:
    """The contender, on a table that is changed for as long as it runs."""
    def run(database: Database) -> Run:
        with connect(database, change) as connection:
            result = contender(database)
            connection.execute(undo)
        return result
    return run


def measure(cliff: Cliff, rounds: int) -> Iterator[str]:
    names = list(cliff.contenders)
    runs: dict[str, list[Run]] = {name: [] for name in names}
    states = set()

    with Database() as database:
        connection = connect(database)
        for statement in cliff.tables:
            connection.execute(statement)
        for number in range(rounds):
            for name in reversed(names) if number % 2 else names:
                connection.execute(cliff.reset)
                runs[name].append(cliff.contenders[name](database))
                states.add(connection.execute(cliff.state).fetchone())
    if len(states) > 1:
        raise SystemExit(f"{cliff.name}: not the same work: {states}")

    ours, *peers = names
    for peer in peers:
        yield line(cliff, peer, runs[ours], runs[peer])


def line(cliff: Cliff, peer: str, ours: list[Run], theirs: list[Run]) -> str:
    def milliseconds(runs: Iterable[Run]) -> str:
        value = 1000 * median(run.seconds for run in runs)
        return f"{value:.2f}" if value < 10 else f"{value:,.0f}"

    def most(runs: Iterable[Run], unit: str) -> str:
        return f"{max(run.counts[unit] for run in runs):,.0f}"

    ratios = [a.seconds / b.seconds for a, b in zip(ours, theirs)]
    counts = ", ".join(f"{most(ours, unit)} : {most(theirs, unit)} {unit}"
                       for unit in ours[0].counts)
    return (f"| {cliff.name} | {peer} | {milliseconds(ours)} | {milliseconds(theirs)} "
            f"| {with_range(ratios)} | {counts} |")
