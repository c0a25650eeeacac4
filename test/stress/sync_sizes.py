"""Large syncs: the result is right, memory is bounded, and the work grows with the input."""

import re
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import psycopg

from support import Database
from support.client import literal, must, scalar, send

from .memory import MEMORY_LIMIT


@dataclass(frozen=True)
class Job:
    """`stored` and `fed` give (id, code, v, parent) for n from 1 to `size`.

    The table refuses a negative `v`.
    """

    stored: str | None
    fed: str
    options: dict[str, Any] = field(default_factory=dict)
    keys: tuple[str, ...] = ("id", "code")
    has_foreign_key: bool = False
    name: str = "md5(id::text)"


SAME = "SELECT n, n, 0, 0"
JOBS = {
    "first load": Job(None, SAME),
    "1% differs": Job(SAME, "SELECT id, id, (n % 300 = 1)::int, 0"
                            " FROM (SELECT CASE n % 300 WHEN 0 THEN -n ELSE n END AS id) AS q"),
    "all differ": Job(SAME, "SELECT n, n, 1, 0"),
    "some refused": Job(SAME, "SELECT n, n, CASE n % 1000 WHEN 0 THEN -1 ELSE 1 END, 0",
                        {"max_rejects": -1}),
    "all replaced": Job(SAME, "SELECT -n, n, 0, 0", {"max_deletes": -1}, keys=("id",)),
    "some wide rows": Job(SAME, "SELECT n, n, (n % 3 = 0)::int, 0",
                          name="repeat(md5(id::text), CASE id % 200 WHEN 0 THEN id % 7000 END)"),
    "one chain": Job(SAME, "SELECT n, n + 1, 0, 0"),
    "one cycle": Job(SAME, "SELECT n, n % size + 1, 0, 0", {"park": {"code": None}}),
    "many cycles": Job(SAME, "SELECT n, (n - 1 # 1) + 1, 0, 0", {"park": {"code": None}}),
    "children first": Job(None, "SELECT n, n, 0, nullif(n, size) + 1", has_foreign_key=True),
    "many groups": Job("SELECT n, n, n / 2, 0", "SELECT n, n, n / 2, 0 WHERE n % 100 <> 2",
                       {"within": "v"})}


def prepare(connection: psycopg.Connection, job: Job, size: int) -> str:
    """Returns the call. The input comes in no helpful order."""
    def rows(query: str) -> str:
        return (f"SELECT id, 'code ' || code AS code, v, parent, {job.name} AS name"
                f" FROM generate_series(1, {size}) AS n, (VALUES ({size})) AS s (size),"
                f" LATERAL ({query}) AS r (id, code, v, parent)")

    reference = "REFERENCES t" * job.has_foreign_key
    must(connection, f"""
        DROP TABLE IF EXISTS t, stage;
        CREATE UNLOGGED TABLE t (id int PRIMARY KEY, code text UNIQUE, v int CHECK (v >= 0),
                                 parent int {reference}, name text) WITH (autovacuum_enabled = off);
        CREATE UNLOGGED TABLE stage AS {rows(job.fed)} ORDER BY md5(id::text);
        {f"INSERT INTO t {rows(job.stored)}" if job.stored else ""};
        ANALYZE t, stage""")
    return (f"SELECT count(*) FROM upsert_sync(NULL::t, 'stage'::regclass, {literal(job.keys)},"
            f" {literal(job.options)})")


def status(connection: psycopg.Connection, name: str) -> int:
    """A size that the kernel keeps for the backend, in bytes."""
    text = scalar(connection, "SELECT pg_read_file('/proc/self/status')")
    return int(re.search(rf"{name}:\s*(\d+) kB", text)[1]) * 1024


def processor_seconds(connection: psycopg.Connection) -> float:
    """The backend's own, which other work on the machine does not stretch."""
    return int(scalar(connection, "SELECT pg_read_file('/proc/self/schedstat')").split()[0]) / 1e9


class Cost(NamedTuple):
    growth: int  # of the backend at its peak, in bytes
    seconds: float
    temporary_files: int


def cost_of(database: Database, call: str, work_mem: str = "4MB") -> Cost:
    """Runs a call that counts its results, and holds it to the limit on memory."""
    logged: list[str] = []
    # The kernel's peak covers every allocation, but is never reset: hence a new backend.
    with database.connect() as connection:
        connection.add_notice_handler(lambda notice: logged.append(notice.message_primary))
        must(connection, f"SET work_mem = '{work_mem}'; SET jit = off;"
                         " SET log_temp_files = 0; SET client_min_messages = log")
        before, start = status(connection, "VmSize"), processor_seconds(connection)
        assert int(scalar(connection, call)) > 0
        growth = status(connection, "VmPeak") - before
        seconds = processor_seconds(connection) - start
    assert growth < MEMORY_LIMIT, f"the backend grew by {growth:,} bytes"
    return Cost(growth, seconds, sum(line.startswith("temporary file") for line in logged))


def check(database: Database, job: Job, size: int, work_mem: str = "4MB") -> Cost:
    with database.connect() as connection:
        cost = cost_of(database, prepare(connection, job, size), work_mem)
        differences = must(connection, """
            SELECT t, stage FROM t FULL JOIN stage USING (id)
            WHERE CASE WHEN stage.v < 0 THEN t.v IS DISTINCT FROM 0
                       ELSE t::text IS DISTINCT FROM stage::text END LIMIT 5""")
        assert not differences, f"the table differs from the feed: {differences}"
    return cost


def cancel_delay(database: Database, job: Job, size: int, steps: int) -> float:
    """Stops a call at `steps` points of its run. Returns the longest delay, in seconds."""
    with database.connect() as connection:
        call = prepare(connection, job, size)
        contents = "SELECT sum(hashtext(t::text)) FROM t"
        before, start = scalar(connection, contents), time.monotonic()
        must(connection, f"BEGIN; {call}; ROLLBACK")
        seconds, delays = time.monotonic() - start, []
        for step in range(steps):
            timeout = seconds * (step + 0.5) / steps
            must(connection, f"BEGIN; SET LOCAL statement_timeout = {int(timeout * 1000) + 1}")
            start = time.monotonic()
            reply = send(connection, call)
            delays.append(time.monotonic() - start - timeout)
            assert reply.code in (None, "57014"), reply.message
            must(connection, "ROLLBACK")
        assert scalar(connection, contents) == before
    return max(delays)
