"""Instructions a row, counted by callgrind in a single-user server. Unlike times, they repeat."""

import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import batches
import calls
from comparison import ARTICLES, checksum, prepare
from support import AS_SERVER_USER, Database, Server, run

CALLS = 1000
BATCH_ROWS = 10_000
PEER = "ON CONFLICT"


class Counted(NamedTuple):
    """Each of our functions is compared with PEER, and must leave the same `state`."""

    name: str
    rows: int
    set_up: str
    statements: Mapping[str, list[str]]
    state: str = checksum("external_key, slug, title")


def single_calls(first_key: int, scripts: Mapping[str, str]) -> dict[str, list[str]]:
    return {name: ["PREPARE save (text, text) AS " + script.replace(":k", "$1").replace(":v", "$2"),
                   *(f"EXECUTE save ('{first_key + 37 * n}', '{n}')" for n in range(CALLS))]
            for name, script in scripts.items()}


def for_each_document(statement: str) -> list[str]:
    return [statement % f"(SELECT data FROM documents OFFSET {n} LIMIT 1)"
            for n in range(BATCH_ROWS // batches.ROWS_PER_CALL)]


def works() -> Iterator[Counted]:
    articles = ARTICLES.format(rows=calls.ROWS)
    scripts = {PEER: calls.NATIVE, "upsert": calls.UPSERT, "upsert_row": calls.UPSERT_ROW,
               "upsert_article_either_key": calls.FIXED}
    yield Counted("One update", CALLS, articles, single_calls(0, scripts))
    yield Counted("One insert", CALLS, articles, single_calls(calls.ROWS, scripts))
    yield Counted("One counter", CALLS, calls.COUNTERS,
                  single_calls(0, {PEER: calls.NATIVE_COUNT, "upsert": calls.COUNT}),
                  checksum("name, n", "counters"))
    yield Counted("One JSON member", CALLS, calls.CONFIGS,
                  single_calls(0, {PEER: calls.NATIVE_SAVE, "merge_config_key": calls.SAVE}),
                  checksum("scope, kind, value", "school_configs"))

    for mix in batches.MIXES:
        set_up = batches.stored(BATCH_ROWS) + batches.inputs(mix, BATCH_ROWS)
        statements = {PEER: batches.NATIVE_FROM_STAGE,
                      "upsert": batches.upsert("'stage'::regclass"),
                      "upsert_from": batches.UPSERT_FROM}
        if mix == "90% unchanged":
            statements["upsert, not locked"] = batches.upsert("'stage'::regclass",
                                                              **batches.CHANGES_ONLY)
        yield Counted(f"From a table, {mix}", BATCH_ROWS, set_up,
                      {name: [statement] for name, statement in statements.items()})
        yield Counted(f"From JSON, {mix}", BATCH_ROWS, set_up,
                      {PEER: for_each_document(batches.NATIVE_FROM_JSON),
                       "upsert": for_each_document(batches.upsert("%s::jsonb")),
                       "upsert_rows": for_each_document(batches.UPSERT_ROWS)})


def count(server: Server, database: Database, statements: list[str], keep_as: Path | None) -> int:
    profile = server.directory / "callgrind.out"
    server.stop()
    run(AS_SERVER_USER, "env", "-C", server.directory, "valgrind", "--tool=callgrind",
        "--toggle-collect=PortalRun", f"--callgrind-out-file={profile}",
        server.bindir / "postgres", "--single", "-j", "-D", server.data, "-c", "exit_on_error=on",
        database.name, input="".join(f"{statement};\n\n" for statement in statements))
    server.start()
    if keep_as:
        shutil.copyfile(profile, keep_as)
    return int(re.search(r"^totals: (\d+)", profile.read_text(), re.MULTILINE)[1])


def report(wanted: re.Pattern, profiles: Path | None) -> Iterator[str]:
    """`wanted` is searched for in the name of the work and that of the function."""
    yield f"| Work | Function | Ours | {PEER} | Times as many |\n|---|---|--:|--:|--:|"
    with Server() as server:
        database = server.database()
        for work in works():
            ours = [name for name in work.statements
                    if name != PEER and wanted.search(f"{work.name}: {name}")]
            counts, states = {}, set()
            for name in [PEER, *ours] if ours else []:
                prepare(database.connect(), work.set_up)
                keep_as = profiles and profiles / re.sub(r"\W+", "_", f"{work.name} {name}")
                total = count(server, database, work.statements[name], keep_as)
                counts[name] = total / work.rows / 1000
                states.add(database.connect().execute(work.state).fetchone())
            if len(states) > 1:
                raise SystemExit(f"{work.name}: not the same work: {states}")
            for name in ours:
                yield (f"| {work.name} | {name} | {counts[name]:.1f} | {counts[PEER]:.1f} "
                       f"| {counts[name] / counts[PEER]:.2f} |")
