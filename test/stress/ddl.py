"""After any change to the schema, a backend with cached plans must act as a new backend does.

Meanwhile other backends keep calling. Each of those calls is right, or fails cleanly.
"""

import math
import threading
from collections import Counter
from functools import partial
from random import Random

import psycopg
from models.ddl_changes import CHANGES, DEFINITION, NEW_EXTENSION, Change
from support import Database
from support.client import PATIENCE, Reply, json_literal, must, send, together

from .settings import seeded

CALLERS = 3

ALWAYS_POSSIBLE = ("23U01", "55P03", "40P01")
AFTER_HARM = ("42", "22", "3F000", "0A000", "23502", "23514")

RECORD = "action, record->>'external_key', record->>'slug', record->>'title'"
KEYS = "'{external_key,slug}', return_columns => '{*}'"


def fields(external_key: str, slug: str, title: str) -> dict:
    return {"external_key": external_key, "slug": slug, "title": title}


def fixed(*article: str) -> str:
    return f"SELECT action, external_key, slug, title FROM upsert_article_either_key{article}"


def single(*article: str) -> str:
    return f"SELECT {RECORD} FROM upsert_row('articles', {json_literal(fields(*article))}, {KEYS})"


def batch(*articles: tuple[str, str, str]) -> str:
    data = json_literal([fields(*article) for article in articles])
    return f"SELECT {RECORD} FROM upsert_rows('articles', {data}, {KEYS})"


def save(kind: str, key: str) -> str:
    return f"SELECT merge_config_key('school', '{kind}', '{key}', '1')"


PROBES = [
    fixed("p1", "q1", "first"), fixed("p1", "q1", "second"), fixed("p1", "q2", "second"),
    single("p3", "q3", "first"), single("p3", "q3", "second"), single("p4", "q3", "first"),
    fixed("p1", "q3", "conflict"), single("p5", "Q3", "first"),
    batch(("p1", "q2", "third"), ("p6", "q6", "first"), ("p7", "q7", "first")),
    save("probe", "a"), save("probe", "b")]


class Race:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.changes = [Change("", harmless=True)]
        self.done = threading.Event()

    def become_caller(self, connection: psycopg.Connection) -> psycopg.Connection:
        # The callers give way after a moment, so that no one else is a deadlock's victim.
        must(connection, f"SET search_path = app, public; SET deadlock_timeout = '{PATIENCE}s';"
                         f" SET log_min_messages = fatal; SET ROLE {self.database.name}")
        return connection

    def probe(self, connection: psycopg.Connection) -> list[tuple]:
        must(connection, "BEGIN")
        replies = []
        for query in PROBES:
            replies.append(send(connection, f"SAVEPOINT probe; {query}"))
            if replies[-1].code:
                must(connection, "ROLLBACK TO probe")
        must(connection, "ROLLBACK")
        return [(query, reply.code or reply.rows) for query, reply in zip(PROBES, replies)]

    def change_schema(self, random: Random, changes: int) -> Counter:
        try:
            owner = self.database.connect()
            must(owner, f"SET search_path = app, public; SET deadlock_timeout = '{PATIENCE}s'")
            warm = self.become_caller(self.database.connect())
            usual = self.probe(warm)
            for change in random.sample(CHANGES * math.ceil(changes / len(CHANGES)), changes):
                self.changes.append(change)
                must(owner, change.do.format(role=self.database.name))
                with self.database.connect() as fresh:
                    due = usual if change.harmless else self.probe(self.become_caller(fresh))
                compare(self.probe(warm), due, change.do)
                if change.undo:
                    must(owner, change.undo.format(role=self.database.name))
                if random.random() < 0.2:
                    must(warm, "DISCARD ALL")
                    self.become_caller(warm)
                compare(self.probe(warm), usual, change.undo)
            return Counter(changes=changes)
        finally:
            self.done.set()

    def call(self, random: Random) -> Counter:
        outcomes: Counter = Counter()
        try:
            connection = self.become_caller(self.database.connect())
            must(connection, "SET lock_timeout = '50ms'")
            while not self.done.is_set():
                articles = [(f"e{key}", f"s{key}-{random.randrange(2)}", f"T{random.randrange(3)}")
                            for key in random.sample(range(12), 3)]
                query, due = random.choice([
                    (fixed(*articles[0]), articles[:1]), (single(*articles[0]), articles[:1]),
                    (batch(*articles), articles), (save(articles[0][0], articles[0][2]), None)])
                start = len(self.changes) - 1
                reply = send(connection, query)
                changes = self.changes[start:]
                assert is_right(reply, due, changes), f"{query}\n{reply}\nduring {changes}"
                outcomes["clean failures" if reply.code else "calls"] += 1
            return outcomes
        finally:
            self.done.set()


def is_right(reply: Reply, due: list[tuple] | None, changes: list[Change]) -> bool:
    if reply.code is None:
        return due is None or [row[1:] for row in reply.rows] == due
    if reply.code == "XX000":
        # PostgreSQL does not lock a function or its result type against DROP.
        return NEW_EXTENSION in changes and any(
            text in reply.message for text in ("cache lookup failed", "could not open relation"))
    return reply.code in ALWAYS_POSSIBLE or (
        reply.code.startswith(AFTER_HARM) and not all(change.harmless for change in changes))


def compare(actual: list[tuple], due: list[tuple], statement: str) -> None:
    for (query, got), (_, expected) in zip(actual, due):
        assert got == expected, f"after {statement}\n{query}\ngave {got} instead of {expected}"


def check(database: Database, changes: int) -> Counter:
    connection = database.connect()
    must(connection, DEFINITION.format(role=database.name))
    try:
        with seeded() as random:
            race = Race(database)
            callers = [partial(race.call, Random(random.random())) for _ in range(CALLERS)]
            return sum(together([*callers, partial(race.change_schema, random, changes)]),
                       Counter())
    finally:
        send(connection, f"DROP OWNED BY {database.name}_writers;"
                         f" DROP ROLE {database.name}, {database.name}_writers")
