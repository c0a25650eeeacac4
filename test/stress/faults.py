"""Cancels, timeouts, terminated backends and crashes under load, on a server of its own."""

import os
import re
import signal
import threading
from collections import Counter
from functools import partial
from random import Random

import psycopg
from psycopg.pq import ConnStatus
from models.shapes import PLAIN
from support import Database, Server, wait_until
from support.client import Reply, must, scalar, send, together

from . import ledger
from .settings import seeded

WRITERS = [ledger.batch] * 3 + [ledger.single_call] * 2 + [ledger.plain_update]
SIGNALS_PER_CRASH = 10
LOST = ("08006", "57P01", "57P02")

WRITING_BACKEND = """
    SELECT {} FROM (SELECT pid FROM pg_stat_activity
                    WHERE application_name = 'writer' AND state = 'active'
                    ORDER BY random() LIMIT 1) AS backend"""

AMCHECK = """
    CREATE EXTENSION amcheck;
    SELECT bt_index_parent_check(indexrelid, heapallindexed => true, rootdescend => true)
      FROM pg_index WHERE indrelid = 'articles'::regclass;
    SELECT * FROM verify_heapam('articles', check_toast => true)"""


class Load:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.ledger = ledger.Ledger(slugs_per_key=2)
        self.seen: list[str] = []
        self.done = threading.Event()

    def connect(self, name: str) -> psycopg.Connection:
        connections = []

        def is_up() -> bool:
            try:
                connections.append(self.database.connect(application_name=name))
            except psycopg.OperationalError:
                return False
            return True

        wait_until(is_up)
        return connections[0]

    def write(self, writer: ledger.Writer, random: Random) -> None:
        try:
            while not self.done.is_set():
                with self.connect("writer") as connection:
                    self.write_until_lost(connection, writer, random)
        finally:
            self.done.set()

    def write_until_lost(self, connection: psycopg.Connection, writer: ledger.Writer,
                         random: Random) -> None:
        while not self.done.is_set():
            timeout = random.choice(["statement_timeout", "lock_timeout"])
            setting = f"SET LOCAL {timeout} = {random.choice([0, 0, 0, 0, 1, 2, 5])};"
            reply = self.ledger.write(connection, random, writer, setting)
            # After a failed send, libpq may not know yet that the connection is gone.
            if reply.code in LOST or connection.pgconn.status != ConnStatus.OK:
                self.seen.append("lost connections")
                return
            self.seen.append(described(reply))

    def provoke(self, outcome: str, connection: psycopg.Connection, query: str = "SELECT") -> None:
        """Repeats the query until a writer has had that outcome once more."""
        start = len(self.seen)

        def has_struck() -> bool:
            if outcome in self.seen[start:] or self.done.is_set():
                return True
            must(connection, query)
            return False

        wait_until(has_struck)

    def disturb(self, crashes: int, random: Random) -> None:
        try:
            for _ in range(crashes):
                with self.connect("disturber") as connection:
                    for _ in range(SIGNALS_PER_CRASH):
                        self.signal_backends(connection)
                    self.crash(connection, random)
            with self.connect("disturber") as connection:
                self.provoke("committed", connection)
        finally:
            self.done.set()

    def signal_backends(self, connection: psycopg.Connection) -> None:
        self.provoke("cancels", connection, WRITING_BACKEND.format("pg_cancel_backend(pid)"))
        self.provoke("lost connections", connection,
                     WRITING_BACKEND.format("pg_terminate_backend(pid)"))
        for outcome in ("statement timeouts", "lock timeouts", "committed"):
            self.provoke(outcome, connection)

    def crash(self, connection: psycopg.Connection, random: Random) -> None:
        """Kills a backend in the middle of a batch, which restarts the whole server."""
        with self.connect("victim") as victim:
            pid = int(scalar(victim, "SELECT pg_backend_pid()"))
            killer = threading.Timer(0.002, os.kill, [pid, signal.SIGKILL])
            killer.start()
            while victim.pgconn.status == ConnStatus.OK:
                self.ledger.write(victim, random, ledger.batch)
            killer.join()
        wait_until(lambda: send(connection, "SELECT").code)
        self.seen.append("crashes")


def described(reply: Reply) -> str:
    if reply.code == "57014":
        return "statement timeouts" if "statement timeout" in reply.message else "cancels"
    known = {None: "committed", "55P03": "lock timeouts", "40P01": "deadlocks"}
    assert reply.code in known, reply.message
    return known[reply.code]


def check(crashes: int) -> Counter:
    """Returns how often each fault struck."""
    with Server({"deadlock_timeout": "10ms", "log_min_messages": "log"}) as server, \
            server.database() as database, seeded() as random:
        must(database.connect(), PLAIN.definition)
        load = Load(database)
        together([partial(load.write, writer, Random(random.random())) for writer in WRITERS]
                 + [partial(load.disturb, crashes, random)])

        connection = database.connect()
        load.ledger.verify(connection)
        corruption = must(connection, AMCHECK)
        assert not corruption, corruption
        deaths = re.findall(r"was terminated by signal (\d+)", server.log.read_text())
        assert deaths == [str(signal.SIGKILL.value)] * crashes, f"backends died of {deaths}"
    return Counter(load.seen)
