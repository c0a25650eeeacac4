"""Instructions a row, counted by callgrind in a single-user server. Unlike times, they repeat."""

import re
from collections.abc import Iterator

import batches
import calls
from comparison import ARTICLES, checksum, prepare
from support import AS_SERVER_USER, Database, Server, run

CALLS = 2000
BATCH_ROWS = 20_000

# The server's functions that make up each part, with all that they call.
PARTS = {"Executor start and end": ["standard_ExecutorStart", "standard_ExecutorEnd"],
         "B-trees": ["btgettuple", "btgetbitmap", "btinsert"]}


def single_calls(script: str, first_key: int) -> list[str]:
    statement = script.replace(":k", "$1").replace(":v", "$2")
    return [f"PREPARE save (text, text) AS {statement}",
            *(f"EXECUTE save ('{first_key + 37 * n}', '{n}')" for n in range(CALLS))]


def works() -> Iterator[tuple[str, int, str, list[list[str]]]]:
    """A name, the rows written, the set-up, and our statements and those of ON CONFLICT."""
    for name, first_key in ("updates", 0), ("new rows", calls.ROWS):
        yield (f"upsert_article_either_key, {name}", CALLS, ARTICLES.format(rows=calls.ROWS),
               [single_calls(script, first_key) for script in (calls.FIXED, calls.NATIVE)])

    documents = range(BATCH_ROWS // batches.ROWS_PER_CALL)
    for mix in batches.MIXES:
        set_up = batches.tables(mix) + f"""
            DELETE FROM stage WHERE ctid IN (SELECT ctid FROM stage OFFSET {BATCH_ROWS});
            """ + batches.DOCUMENTS
        yield (f"upsert_from, {mix}", BATCH_ROWS, set_up,
               [[batches.FROM_STAGE], [batches.NATIVE_FROM_STAGE]])
        yield (f"upsert_rows, {mix}", BATCH_ROWS, set_up,
               [[statement % f"(SELECT data FROM documents OFFSET {n} LIMIT 1)" for n in documents]
                for statement in (batches.FROM_JSON, batches.NATIVE_FROM_JSON)])


def count(server: Server, database: Database, statements: list[str]) -> list[int]:
    """The instructions in all, and in each of PARTS."""
    profile = server.directory / "callgrind.out"
    server.stop()
    run(AS_SERVER_USER, "env", "-C", server.directory, "valgrind", "--tool=callgrind",
        "--toggle-collect=PortalRun", "--separate-recs=1", f"--callgrind-out-file={profile}",
        server.bindir / "postgres", "--single", "-j", "-D", server.data, "-c", "exit_on_error=on",
        database.name, input="".join(f"{statement};\n\n" for statement in statements))
    server.start()
    listing = run("callgrind_annotate", "--inclusive=yes", "--threshold=100", "--auto=no", profile)
    lines = re.findall(r"^ *([\d,]+) .*[: ](\w+)(?: \[.*)?$", listing, re.MULTILINE)
    costs = {name: int(cost.replace(",", "")) for cost, name in lines}
    return [costs["TOTALS"],
            *(sum(costs.get(function, 0) for function in part) for part in PARTS.values())]


def report() -> Iterator[str]:
    yield f"| Work | All | {' | '.join(PARTS)} |\n|---|--:|{'--:|' * len(PARTS)}"
    with Server() as server:
        database = server.database()
        for name, rows, set_up, contenders in works():
            counts, states = [], set()
            for statements in contenders:
                prepare(database.connect(), set_up)
                counts.append(count(server, database, statements))
                state = database.connect().execute(checksum("external_key, slug, title"))
                states.add(state.fetchone())
            if len(states) > 1:
                raise SystemExit(f"{name}: not the same work: {states}")
            cells = (f"{ours / rows / 1000:.0f} : {peer / rows / 1000:.0f}"
                     for ours, peer in zip(*counts))
            yield f"| {name} | {' | '.join(cells)} |"
