"""The long form of every check, run by `make stress`. Prints a Markdown table of what it did.

Arguments pick checks by the start of their names: make stress ARGS="History Faults".
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from stress import (arguments, batch_cases, batches, behaviours, counters, ddl, documents, faults,
                    history, interruptions, ledger, loads, memory, puzzles, shapes, single_calls,
                    steps, streams, sync_loads, sync_sizes, sync_states, tripwires)
from stress.lively_cases import Lively
from stress.settings import SCALE, SEED, scaled
from stress.upsert_arguments import UpsertArguments
from support import Database

# Calls at READ COMMITTED. Each higher level and each other table adds a share of these.
HISTORY_CALLS = {"single calls": 300_000, "batches": 20_000, "large batches": 2_000,
                 "mostly unchanged batches": 2_000, "calls and plain writes": 60_000,
                 "saves": 200_000, "saves and plain writes": 40_000}
UPSERT_HISTORY_CALLS = {"counts": 60_000, "edits": 60_000, "single calls": 60_000,
                        "batches": 10_000, "large batches": 1_000, "calls and plain writes": 20_000}

# Tables for each kind of batch.
TANGLED = {batch_cases.TINY: 500, batch_cases.SMALL: 500, batch_cases.LONG: 10, batch_cases.WIDE: 5}
TANGLED_UPSERTS = {batch_cases.through_upsert(profile): count for profile, count in TANGLED.items()}


def listed(outcomes: Counter, *names: str) -> str:
    return ", ".join(f"{outcomes[name]:,} {name}" for name in names)


def kilobytes(size: int) -> str:
    return f"{size / 1024:+,.0f} kB"


def model(make: single_calls.Steps, database: Database) -> str:
    tables = scaled(600)
    outcomes = single_calls.check(database.connect(), tables, make)
    return f"{outcomes.total():,} calls on {tables:,} tables"


def batch_equality(tables: dict[batches.Cases, int], database: Database) -> str:
    connection = database.connect()
    outcomes = sum((batches.check(connection, scaled(count), profile)
                    for profile, count in tables.items()), Counter())
    return listed(outcomes, "batches", "set-based", "rows", "rejected")


def batches_on_lively_tables(database: Database) -> str:
    connection = database.connect()
    outcomes = sum((batches.check(connection, scaled(15), Lively(behaviour, behaviours.ALL, upsert))
                    for behaviour in behaviours.ALL for upsert in (False, True)), Counter())
    effects = [outcomes[behaviour.name] for behaviour in behaviours.ALL]
    return (f"{listed(outcomes, 'batches', 'set-based')}; {len(effects)} behaviours,"
            f" each with {min(effects):,} effects or more")


def interrupted_batches(database: Database) -> str:
    layouts = tripwires.LAYOUTS + tripwires.UPSERT_LAYOUTS
    outcomes = interruptions.check(database, layouts, scaled(5), all_faults=True)
    outcomes += interruptions.check(database, tripwires.LONG_LAYOUTS, scaled(1), all_faults=False)
    return listed(outcomes, "steps", "overcome", "rejected", "failed")


def histories(isolation: str, share: float) -> Callable[[Database], str]:
    def run(database: Database) -> str:
        return history_figures([
            history.check(database.connect, history.MIXES[name], scaled(calls * share),
                          isolation=isolation)
            for name, calls in HISTORY_CALLS.items()])
    return run


def histories_on_other_tables(database: Database) -> str:
    return history_figures([
        history.check(database.connect, history.MIXES[name], scaled(HISTORY_CALLS[name] / 20),
                      shape)
        for shape in shapes.OTHERS.values() for name in ("single calls", "batches", "saves")])


def histories_of_upsert(database: Database) -> str:
    settings = [(1, shapes.PLAIN, "read committed"), (0.25, shapes.PLAIN, "repeatable read"),
                (0.25, shapes.PLAIN, "serializable"),
                *((0.05, shape, "read committed") for shape in shapes.OTHERS.values())]
    return history_figures([
        history.check(database.connect, counters.MIXES[name], scaled(calls * share), *where)
        for share, *where in settings for name, calls in UPSERT_HISTORY_CALLS.items()])


def change_streams(database: Database) -> str:
    outcomes = streams.check(database, scaled(100), events=3000)
    return f"{outcomes.total():,} deliveries; {listed(outcomes, 'stale', 'deleted')}"


def history_figures(runs: list[Counter]) -> str:
    return listed(sum(runs, Counter()), "calls", "plain statements", "23U01", "40001", "40P01")


def overlapping_batches(database: Database) -> str:
    outcomes = loads.check(database, [ledger.batch] * 8, scaled(500), deadlock_timeout="1s")
    return listed(outcomes, "committed")


def large_batches(database: Database) -> str:
    outcomes = loads.check(database, [ledger.batch] * 8, scaled(100), slugs_per_key=2,
                           batch_size=100)
    return listed(outcomes, "committed")


def batches_and_others(database: Database) -> str:
    outcomes = loads.check(database, loads.MIXED, scaled(400), slugs_per_key=2, allowed={"40P01"})
    return listed(outcomes, "committed", "40P01")


def faults_under_load(_: Database) -> str:
    return listed(faults.check(scaled(10)), "committed", "cancels", "statement timeouts",
                  "lock timeouts", "lost connections", "crashes")


def schema_changes(database: Database) -> str:
    return listed(ddl.check(database, scaled(300)), "changes", "calls", "clean failures")


def memory_over_calls(turn: str, database: Database) -> str:
    calls = scaled(1_000_000)
    growth = memory.growth_over_calls(database.connect(), calls, turn)
    return f"{kilobytes(growth)} in {calls:,} calls"


def memory_over_failures(database: Database) -> str:
    calls = scaled(100_000)
    growth = memory.growth_over_failures(database.connect(), calls,
                                         memory.FAILING | memory.FAILING_UPSERTS)
    return f"{kilobytes(growth)} in {calls:,} calls"


def memory_in_one_transaction(turn: str, database: Database) -> str:
    calls = scaled(50_000)
    growth, locks = memory.growth_in_one_transaction(database.connect(), calls, turn)
    return f"{kilobytes(growth)} in {calls:,} calls; {locks} locks throughout"


def memory_over_a_table(database: Database) -> str:
    rows = scaled(1_000_000)
    peak = memory.peak_over_a_table(database.connect(), rows)
    return f"at most {peak / 1024 ** 2:.0f} MB for {rows:,} rows"


def plan_cache(database: Database) -> str:
    field_sets = scaled(10_000)
    size = memory.memory_after_field_sets(database.connect(), field_sets)
    return f"{size / 1024 ** 2:.0f} MB in all after {field_sets:,} field sets"


def random_arguments(kind: type[arguments.Arguments], database: Database) -> str:
    outcomes = arguments.check(database.connect(), scaled(100_000), kind)
    return (f"{outcomes.total():,} calls, {outcomes['succeeded']:,} succeeded,"
            f" {len(outcomes) - 1} different SQLSTATEs")


def large_document(database: Database) -> str:
    documents.check(database.connect(), scaled(100))
    return f"{scaled(100)} MB inserted, compared and merged"


def sync_model(database: Database) -> str:
    return listed(sync_states.check(database.connect(), scaled(1000)),
                  "cases", "modelled", "predicted")


def sync_load(load: Callable, turns: int, names: list[str], database: Database) -> str:
    return listed(load(database, scaled(turns), within=False)
                  + load(database, scaled(turns), within=True), *names)


def large_sync(job: sync_sizes.Job, database: Database) -> str:
    size = scaled(50_000) * 2
    _, small_seconds = sync_sizes.check(database, job, size)
    growth, seconds = sync_sizes.check(database, job, 10 * size)
    return (f"{10 * size:,} rows in {growth / 1024 ** 2:.0f} MB,"
            f" and {seconds / small_seconds:.1f} times the time of {size:,}")


def cancelled_sync(database: Database) -> str:
    size = scaled(1_000_000)
    delay = sync_sizes.cancel_delay(database, sync_sizes.JOBS["one chain"], size, steps=8)
    return f"{size:,} rows, stopped at 8 points within {delay * 1000:.0f} ms"


CHECKS = {
    "Model, upsert_row": partial(model, steps.upsert_row_steps),
    "Model, upsert": partial(model, steps.upsert_steps),
    "Batches, upsert_rows": partial(batch_equality, {puzzles.cases: 1000} | TANGLED),
    "Batches, upsert": partial(batch_equality, TANGLED_UPSERTS),
    "Batches, tables that react": batches_on_lively_tables,
    "Interrupted batches": interrupted_batches,
    "History, READ COMMITTED": histories("read committed", 1),
    "History, REPEATABLE READ": histories("repeatable read", 0.25),
    "History, SERIALIZABLE": histories("serializable", 0.25),
    "History, other tables": histories_on_other_tables,
    "History, upsert": histories_of_upsert,
    "Change streams": change_streams,
    "Load, batches of 20": overlapping_batches,
    "Load, batches of 100 that change keys": large_batches,
    "Load, batches and other writers": batches_and_others,
    "Faults": faults_under_load,
    "Schema changes": schema_changes,
    "Memory, successful calls": partial(memory_over_calls, memory.TURN),
    "Memory, successful upserts": partial(memory_over_calls, memory.UPSERT_TURN),
    "Memory, failing calls": memory_over_failures,
    "Memory, one transaction": partial(memory_in_one_transaction, memory.TURN),
    "Memory, upserts in one transaction": partial(memory_in_one_transaction, memory.UPSERT_TURN),
    "Memory, a large table": memory_over_a_table,
    "Memory, plan cache": plan_cache,
    "Random arguments": partial(random_arguments, arguments.Arguments),
    "Random arguments of upsert": partial(random_arguments, UpsertArguments),
    "Sync, model": sync_model,
    "Sync, racing syncs": partial(sync_load, sync_loads.racing_syncs, 1000, ["syncs"]),
    "Sync, beside other writers": partial(sync_load, sync_loads.syncs_and_writers, 3000,
                                          ["syncs", "other writes", "rows moved out", "40P01"]),
    **{f"Sync, large, {name}": partial(large_sync, job) for name, job in sync_sizes.JOBS.items()},
    "Sync, cancel": cancelled_sync,
    "Large document": large_document}


def main(prefixes: list[str]) -> None:
    chosen = [name for name in CHECKS if name.startswith(tuple(prefixes or [""]))]
    if not chosen:
        sys.exit(f"No such check. There are: {'; '.join(CHECKS)}")
    print("| Check | Passed with | Seconds |\n|---|---|--:|", flush=True)
    for name in chosen:
        with Database() as database:
            version = database.connect().info.parameter_status("server_version").split()[0]
            start = time.monotonic()
            figures = CHECKS[name](database)
            print(f"| {name} | {figures} | {time.monotonic() - start:.0f} |", flush=True)
    print(f"\nPostgreSQL {version}, STRESS_SEED={SEED}, STRESS_SCALE={SCALE:g}")


if __name__ == "__main__":
    main(sys.argv[1:])
