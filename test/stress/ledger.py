"""Writers that merge a tag into each row they write, so that the table shows who got through."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

import psycopg
from psycopg.pq import ConnStatus, TransactionStatus

from support.client import Reply, json_literal, must, send

ARGUMENTS = "'{external_key,slug}', merge => '{value}'"

# Makes a statement that returns the action and the external key of each row that it wrote.
Writer = Callable[[list[dict]], str]


def batch(rows: list[dict]) -> str:
    return (f"SELECT action, record->>'external_key' FROM upsert_rows('articles',"
            f" {json_literal(rows)}, {ARGUMENTS}, return_columns => '{{external_key}}')")


def single_call(rows: list[dict]) -> str:
    return (f"SELECT action, record->>'external_key'"
            f" FROM upsert_row('articles', {json_literal(rows[0])}, {ARGUMENTS})")


def plain_update(rows: list[dict]) -> str:
    return (f"UPDATE articles SET value = value || {json_literal(rows[0]['value'])}"
            f" WHERE external_key = '{rows[0]['external_key']}' RETURNING 'updated', external_key")


def plain_insert(rows: list[dict]) -> str:
    return ("INSERT INTO articles (external_key, slug, title, value)"
            " SELECT external_key, slug, title, value"
            f" FROM jsonb_populate_record(NULL::articles, {json_literal(rows[0])})"
            " ON CONFLICT DO NOTHING RETURNING 'inserted', external_key")


@dataclass
class Ledger:
    """The keys come from a window that moves on, so every batch has old rows and new ones."""

    slugs_per_key: int = 1
    batch_size: int = 20
    acknowledged: dict[str, list[tuple]] = field(default_factory=dict)
    in_doubt: dict[str, list[tuple]] = field(default_factory=dict)
    serials: itertools.count = field(default_factory=itertools.count)

    def write(self, connection: psycopg.Connection, random: Random, writer: Writer,
              settings: str = "") -> Reply:
        serial = next(self.serials)
        tag = f"w{serial}"
        first = serial * self.batch_size // 10
        window = range(first, first + 3 * self.batch_size)
        rows = [{"external_key": f"e{key}", "title": "", "value": {tag: 1},
                 "slug": f"s{key}-{random.randrange(self.slugs_per_key)}"}
                for key in random.sample(window, self.batch_size)]
        reply = send(connection, f"BEGIN; {settings} {writer(rows)}")
        if not reply.code:
            if writer is batch:
                assert [key for _, key in reply.rows] == [row["external_key"] for row in rows]
            commit = send(connection, "COMMIT")
            (self.in_doubt if commit.code else self.acknowledged)[tag] = reply.rows
            reply = commit if commit.code else reply
        while (connection.pgconn.status == ConnStatus.OK
               and connection.pgconn.transaction_status != TransactionStatus.IDLE):
            send(connection, "ROLLBACK")
        return reply

    def verify(self, connection: psycopg.Connection) -> None:
        """Acknowledged writes are whole, doubtful ones whole or absent, and failed ones absent."""
        found = defaultdict(set)
        for tag, key in must(connection, "SELECT jsonb_object_keys(value), external_key"
                                         " FROM articles"):
            found[tag].add(key)
        applied = self.acknowledged | {tag: rows for tag, rows in self.in_doubt.items()
                                       if tag in found}
        for tag in found.keys() | applied.keys():
            due = {key for _, key in applied.get(tag, [])}
            assert found[tag] == due, f"{tag} is in rows {found[tag]}, but was written to {due}"
        inserts = Counter(key for rows in applied.values()
                          for action, key in rows if action == "inserted")
        stored = Counter(key for (key,) in must(connection, "SELECT external_key FROM articles"))
        assert inserts == stored, f"not inserted once: {(inserts - stored) + (stored - inserts)}"
