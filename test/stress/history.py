"""Records what concurrent clients see on a few keys, and looks for a serial order behind it.

A successful row must be right for the table at one instant of its transaction, and the rows of
a batch follow each other in input order. A key conflict, and the row that a get-or-create finds,
rest on keys that nothing reserves. They must be true at one instant of the committed table, as
changed by the earlier rows of their own batch. Other errors have no effect.
"""

import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import NamedTuple

import psycopg

from models import operations as op
from models.linearizability import Step, explains
from models.operations import Article, Client, Maker, Operation
from models.shapes import PLAIN, Shape
from support.client import PATIENCE, Reply, must, send, together

from .settings import seeded

ISOLATION_LEVELS = ("read committed", "repeatable read", "serializable")
MOST_EXTRA_CALLS = 10_000


@dataclass(frozen=True)
class Mix:
    """What each client chooses from, and the number of values for each key."""

    clients: Sequence[Sequence[Maker]]
    keys: int = 3
    table: str = "articles"
    may_deadlock: bool = False
    batch_sizes: range = range(2, 5)
    operations_per_round: int = 12

    def preparation(self) -> str:
        """What its operations need beyond the tables of the shape."""
        return ""

    def stored(self, connection: psycopg.Connection, shape: Shape) -> frozenset:
        return stored(connection, self, shape)

    def steps(self, event: "Event") -> Iterator[tuple[int, Step]]:
        return steps(event)


SINGLE_CALLS = [op.upsert_article, op.upsert_article, op.upsert_row, op.upsert_row,
                op.get_or_create]
BATCH_CALLS = [op.upsert_rows, op.upsert_from]
MERGES = [op.merge_config_key, op.merge_row]

SINGLES = Mix([SINGLE_CALLS * 2 + [op.delete_article] * 3] * 8)
BATCHES = Mix([BATCH_CALLS + [op.delete_article]] * 4, keys=6)
# Small batches queue for their keys. Large ones do not, nor do those that follow a write.
LARGE_BATCHES = Mix([BATCH_CALLS] * 3 + [[op.delete_many_articles]], keys=200, may_deadlock=True,
                    batch_sizes=range(33, 40), operations_per_round=2)
FAMILIAR_BATCHES = Mix([[op.upsert_familiar_rows]] * 3 + [[op.upsert_row, op.delete_article]],
                       keys=50, may_deadlock=True, batch_sizes=range(33, 40),
                       operations_per_round=2)
EVERYTHING = Mix([SINGLE_CALLS + BATCH_CALLS + [op.upsert_rows_after_write, op.get_or_create_rows]
                  + [op.insert_article, op.update_article] + [op.delete_article] * 3] * 6,
                 keys=4, may_deadlock=True)
SAVES = Mix([MERGES * 3 + [op.delete_setting]] * 8, keys=2, table="school_configs")
ALL_SAVES = Mix([MERGES + [op.merge_rows, op.insert_setting, op.update_setting,
                           op.delete_setting]] * 6, table="school_configs", may_deadlock=True)
MIXES = {"single calls": SINGLES, "batches": BATCHES, "large batches": LARGE_BATCHES,
         "mostly unchanged batches": FAMILIAR_BATCHES, "calls and plain writes": EVERYTHING,
         "saves": SAVES, "saves and plain writes": ALL_SAVES}


class Violation(AssertionError):
    pass


class Event(NamedTuple):
    sent: int
    answered: int
    operation: Operation
    reply: Reply

    def __str__(self) -> str:
        return f"{self.sent}-{self.answered} {self.operation.sql}\n" \
               f"    {self.reply.message.strip() or self.reply.rows}"


def check(connect: Callable[[], psycopg.Connection], mix: Mix, calls: int, shape: Shape = PLAIN,
          isolation: str = ISOLATION_LEVELS[0], wanted: Set[str] = frozenset()) -> Counter:
    """Makes the tables afresh and runs that many calls, or a few more. Counts their outcomes.

    Which outcomes occur is up to the scheduler, so the run goes on until it has met the wanted.
    """
    outcomes: Counter = Counter()
    connections = [connect() for _ in mix.clients]
    try:
        set_up(connections, shape, isolation)
        must(connections[0], mix.preparation())
        with seeded() as random:
            clients = [Client(Random(random.random()), f"c{number}", shape.tenants, mix.keys,
                              mix.batch_sizes)
                       for number in range(len(connections))]
            state: frozenset = frozenset()
            while outcomes["calls"] < calls or wanted - set(outcomes):
                if outcomes["calls"] > calls + MOST_EXTRA_CALLS:
                    raise AssertionError(f"No call gave {wanted - set(outcomes)}: {outcomes}")
                clock = itertools.count()
                history = together([partial(run_client, *each, mix.operations_per_round, clock)
                                    for each in zip(connections, clients, mix.clients)])
                before, state = state, mix.stored(connections[0], shape)
                judge(history, before, state, mix, isolation)
                for event in itertools.chain(*history):
                    outcomes["calls" if event.operation.is_call else "plain statements"] += 1
                    if event.operation.is_call:
                        outcomes.update([event.reply.code] if event.reply.code
                                        else [row[0] for row in event.reply.rows if row[0]])
    finally:
        for connection in connections:
            connection.close()
    return outcomes


def set_up(connections: list[psycopg.Connection], shape: Shape, isolation: str) -> None:
    must(connections[0], "DROP SCHEMA IF EXISTS history CASCADE; CREATE SCHEMA history")
    for connection in connections:
        must(connection, f"""
            SET search_path = history, public;
            SET default_transaction_isolation = '{isolation}';
            SET article_upsert.locking = '{shape.locking}';
            SET statement_timeout = '{PATIENCE}s'; SET deadlock_timeout = '5ms';
            SET log_min_messages = fatal; SET stress.tenant = 0""")
    must(connections[0], shape.definition)
    must(connections[0], f"""
        CREATE VIEW staged AS
        SELECT * FROM jsonb_to_recordset(current_setting('stress.staged')::jsonb)
          AS (line int, {"tenant int," * any(shape.tenants)}
              external_key text, slug text, title text, value jsonb)""")


def run_client(connection: psycopg.Connection, client: Client, makers: Sequence[Maker],
               operations: int, clock: Iterator[int]) -> list[Event]:
    events = []
    for _ in range(operations):
        operation = client.random.choice(makers)(client)
        sent = next(clock)
        if client.random.random() < 0.7:
            reply = send(connection, operation.sql)
        else:
            # A commit in a round trip of its own leaves others time to meet the open write.
            reply = send(connection, f"BEGIN; {operation.sql}")
            commit = send(connection, "COMMIT")
            reply = commit if commit.code else reply
        events.append(Event(sent, next(clock), operation, reply))
    return events


def stored(connection: psycopg.Connection, mix: Mix, shape: Shape) -> frozenset:
    columns = op.ARTICLE if mix.table == "articles" else op.SETTING
    rows = must(connection, f"SELECT {'tenant' if shape.tenants else 0}, {columns}"
                            f" FROM {mix.table}")
    state = frozenset(article(int(tenant), *row) for tenant, *row in rows)
    if len(state) < len(rows):
        raise Violation(f"duplicates: {rows}")
    return state


def article(tenant: int, row_id: str, external_key: str, slug: str, title: str,
            document: str | None) -> Article:
    return Article(int(row_id), tenant, external_key, slug, title,
                   document and frozenset(json.loads(document).items()))


def judge(history: list[list[Event]], first: frozenset, last: frozenset, mix: Mix,
          isolation: str) -> None:
    events = sorted(itertools.chain(*history))

    def violation(complaint: str) -> Violation:
        return Violation("\n".join([complaint, f"Before: {set(first)}", *map(str, events),
                                    f"After: {set(last)}"]))

    for event in events:
        if not is_allowed(event, events, mix, isolation):
            raise violation(f"An error that must not happen: {event}")
    threads = defaultdict(list)
    for client, its_events in enumerate(history):
        for event in its_events:
            for lane, step in mix.steps(event):
                threads[client, lane].append(step)
    if not explains(list(threads.values()), first, last):
        raise violation("No serial order explains this round.")


def is_allowed(event: Event, events: list[Event], mix: Mix, isolation: str) -> bool:
    match event.reply.code:
        case None:
            return not event.operation.is_call or (
                len(event.reply.rows) == len(event.operation.inputs))
        case "23U01":
            return len(event.operation.inputs) == 1
        case "23505":
            return not event.operation.is_call
        case "40P01":
            return not event.operation.is_call or mix.may_deadlock
        case "40001":
            return isolation != "read committed" and any(
                other.sent < event.answered and event.sent < other.answered
                for other in events if other is not event)
    return False


def steps(event: Event) -> Iterator[tuple[int, Step]]:
    """Steps in one lane keep their order. A row that reserves no keys gets a lane of its own."""
    operation = event.operation
    during = partial(Step, event.sent, event.answered)
    if event.reply.code == "23U01":
        ids = re.findall(r"row \(id\)=\((\d+)\)", event.reply.message)
        yield 0, during(partial(conflicts, operation.inputs[0], ids, {}), True)
    written: dict[int, Article] = {}
    lanes = itertools.count(1)
    for given, (action, *columns) in zip(operation.inputs, event.reply.rows):
        if action == "23U01":
            ids = json.loads(columns[0] or "[]")
            yield next(lanes), during(partial(conflicts, given, ids, dict(written)), True)
        elif operation.effect == "get or create" and action == "unchanged":
            found = article(given.tenant, *columns)
            yield next(lanes), during(partial(finds, given, found, dict(written)), True)
        elif operation.effect == "delete":
            yield 0, during(partial(deletes, article(given.tenant, *columns)))
        else:
            seen = article(given.tenant, *columns) if columns[1] else None
            yield 0, during(partial(upserts, given, operation.effect, action, seen),
                            action == "unchanged")
            if seen:
                written[seen.id] = seen


def matches(given: Article, rows: Sequence[Article] | frozenset) -> list[Article]:
    return [row for row in rows if row.tenant == given.tenant
            and (row.external_key == given.external_key or row.slug == given.slug)]


def own_view(state: frozenset, written: dict[int, Article]) -> list[Article]:
    return [row for row in state if row.id not in written] + [*written.values()]


def finds(given: Article, seen: Article, written: dict[int, Article],
          state: frozenset) -> frozenset | None:
    return state if matches(given, own_view(state, written)) == [seen] else None


def conflicts(given: Article, ids: list[str], written: dict[int, Article],
              state: frozenset) -> frozenset | None:
    found = matches(given, own_view(state, written))
    named_rightly = given.tenant or {str(row.id) for row in found} == set(ids)
    return state if len(found) > 1 and named_rightly else None


def deletes(seen: Article, state: frozenset) -> frozenset | None:
    return state - {seen} if seen in state else None


def upserts(given: Article, effect: str, action: str | None, seen: Article | None,
            state: frozenset) -> frozenset | None:
    found = matches(given, state)
    if len(found) > 1 or seen is None or (found and effect == "get or create"):
        return None
    if not found:
        row = given._replace(id=seen.id)
    else:
        document = dict(found[0].document) | dict(given.document)
        row = given._replace(id=found[0].id, document=frozenset(document.items()))
    due = "inserted" if not found else "unchanged" if row == found[0] else "updated"
    if action not in (due, None) or row[:-1] != seen[:-1] or seen.document not in (
            row.document, None):
        return None
    return state.difference(found) | {row}
