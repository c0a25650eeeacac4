"""The plain-SQL edition beside the extension and handwritten SQL, for docs/editions.md."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import batches
import calls
import instructions
import syncs
from comparison import ARTICLES, checksum, prepare, with_range
from support import PSQL, Database, Server
from support.database import PORTABLE_SCRIPT

BATCH_ROWS = 10_000
SYNC = syncs.Shape(100_000, 1)
CALLS = 50


def editions(create: Callable[..., Database]) -> dict[str, Database]:
    portable = create(extension=False)
    portable.run(*PSQL, "--file", PORTABLE_SCRIPT)
    return {"plain SQL": portable, "extension": create()}


def counted(wanted: re.Pattern) -> Iterator[str]:
    """The first calls of a connection compile the functions, so they are left out."""
    works = {"One update, instructions": 0, "One insert, instructions": BATCH_ROWS}
    works = {name: key for name, key in works.items() if wanted.search(name)}
    if not works:
        return
    with Server() as server:
        databases = editions(server.database)
        for name, first_key in works.items():
            statements = instructions.single_calls(first_key, {name: calls.UPSERT})[name]
            counts, states = {}, set()
            for edition, database in databases.items():
                totals = []
                for length in (20, 20 + CALLS):
                    prepare(database.connect(), ARTICLES.format(rows=BATCH_ROWS))
                    totals.append(instructions.count(server, database, statements[:length], None))
                counts[edition] = (totals[1] - totals[0]) / CALLS
                states.add(database.connect().execute(checksum("slug, title")).fetchone())
            if len(states) > 1:
                raise SystemExit(f"{name}: not the same work: {states}")
            ours, theirs = counts.values()
            yield f"| {name} | extension | {ours:,.0f} | {theirs:,.0f} | **{ours / theirs:.1f}** |"


def timed_works(version: int) -> Iterator[tuple[str, str, str, str, str]]:
    """Each is its name, what makes the tables, our statement, and the peer's name and statement."""
    for mix in batches.MIXES:
        set_up = batches.stored(BATCH_ROWS) + batches.inputs(mix, BATCH_ROWS)
        yield (f"{BATCH_ROWS:,} rows from a table, {mix}", set_up,
               batches.upsert("'stage'::regclass"), "ON CONFLICT", batches.NATIVE_FROM_STAGE)
        document = "(SELECT data FROM document)"
        yield (f"{BATCH_ROWS:,} rows from JSON, {mix}",
               f"{set_up}; DROP TABLE IF EXISTS document;"
               "CREATE TABLE document AS SELECT jsonb_agg(stage) AS data FROM stage",
               batches.upsert(document), "ON CONFLICT", batches.NATIVE_FROM_JSON % document)
    (_, ours), peer, *_ = SYNC.statements(version).items()
    yield (f"A sync of {SYNC.rows:,} rows, {SYNC.percent}% differ", SYNC.table() + SYNC.snapshot(),
           ours, *peer)


def timed(wanted: re.Pattern, rounds: int) -> Iterator[str]:
    databases = editions(Database)
    with databases["plain SQL"] as portable, databases["extension"] as extension:
        plain, native = portable.connect(), extension.connect()
        for name, set_up, ours, peer, statement in timed_works(plain.info.server_version):
            if not wanted.search(name):
                continue
            contenders = {"plain SQL": partial(batches.once, plain, ours),
                          "extension": partial(batches.once, native, ours),
                          peer: partial(batches.once, native, statement)}
            seconds: dict[str, list[float]] = {who: [] for who in contenders}
            states = set()
            for _ in range(rounds):
                for who, run in contenders.items():
                    connection = plain if who == "plain SQL" else native
                    prepare(connection, set_up)
                    seconds[who].append(run().seconds)
                    states.add(connection.execute(checksum("external_key, slug, title")).fetchone())
            if len(states) > 1:
                raise SystemExit(f"{name}: not the same work: {states}")
            for other in (peer, "extension"):
                ratios = [a / b for a, b in zip(seconds["plain SQL"], seconds[other])]
                yield (f"| {name} | {other} | {1000 * median(seconds['plain SQL']):,.0f} ms "
                       f"| {1000 * median(seconds[other]):,.0f} ms | {with_range(ratios)} |")


def report(wanted: re.Pattern, rounds: int) -> Iterator[str]:
    yield "| Work | Peer | Plain SQL | The peer | Times as much (range) |\n|---|---|--:|--:|--:|"
    yield from counted(wanted)
    yield from timed(wanted, rounds)
