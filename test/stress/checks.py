"""The long form of every check, and the figures that it reports."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any, NamedTuple

from models import batch_cases, behaviours, puzzles, shapes, steps, sync_tables, tripwires
from models.lively_cases import Lively
from models.upsert_arguments import RelatedArguments, SyncArguments, UpsertArguments
from support import IS_PORTABLE, Database

from . import (arguments, batches, counters, ddl, documents, families, faults, history,
               interruptions, ledger, loads, memory, order_loads, order_sizes, single_calls,
               streams, sync_loads, sync_sizes, sync_states)
from .settings import SEED, capped, scaled

# Calls at READ COMMITTED. Each higher level and each other table adds a share of these.
HISTORY_CALLS = {"single calls": 120_000, "batches": 4_000, "large batches": 100,
                 "mostly unchanged batches": 100, "calls and plain writes": 15_000,
                 "saves": 60_000, "saves and plain writes": 10_000}
# Without an index, a plain insert would make duplicates.
WITHOUT_PLAIN_WRITES = {name: calls for name, calls in HISTORY_CALLS.items() if "plain" not in name}
UPSERT_HISTORY_CALLS = {"counts": 270_000, "edits": 230_000, "single calls": 115_000,
                        "batches": 5_000, "large batches": 100, "calls and plain writes": 15_000}

# Tables for each kind of batch.
TANGLED = {batch_cases.TINY: 50, batch_cases.SMALL: 50}
if not IS_PORTABLE:  # which has no chunks, and would take very long over so many single calls
    TANGLED |= {batch_cases.LONG: 1, batch_cases.WIDE: 1}
TANGLED_UPSERTS = {batch_cases.through_upsert(profile): count for profile, count in TANGLED.items()}


class Figures(NamedTuple):
    text: str
    checked_calls: int = 0  # whose results were held against a model, single calls or a history


def listed(outcomes: Counter, *names: str) -> str:
    return ", ".join(f"{outcomes[name]:,} {name}" for name in names)


def kilobytes(size: int) -> str:
    return f"{size / 1024:+,.0f} kB"


def model(make: single_calls.Steps, database: Database) -> Figures:
    tables = scaled(100)
    single_calls.check(database.connect(), tables, make)
    return Figures(f"{tables:,} tables", tables * steps.CALLS_PER_TABLE)


def batch_equality(tables: dict[batches.Cases, int], database: Database) -> Figures:
    connection = database.connect()
    outcomes = sum((batches.check(connection, scaled(count), profile)
                    for profile, count in tables.items()), Counter())
    return Figures(listed(outcomes, "set-based", "rows", "rejected"), outcomes["batches"])


def batches_on_lively_tables(database: Database) -> Figures:
    connection = database.connect()
    outcomes = sum((batches.check(connection, scaled(1), Lively(behaviour, behaviours.ALL, upsert))
                    for behaviour in behaviours.ALL for upsert in (False, True)), Counter())
    effects = [outcomes[behaviour.name] for behaviour in behaviours.ALL]
    return Figures(f"{listed(outcomes, 'set-based')}; {len(effects)} behaviours,"
                   f" each with {min(effects):,} effects or more", outcomes["batches"])


def interrupted_batches(database: Database) -> Figures:
    layouts = tripwires.LAYOUTS + tripwires.UPSERT_LAYOUTS
    outcomes = interruptions.check(database, layouts, scaled(1), all_faults=False)
    outcomes += interruptions.check(database, tripwires.LONG_LAYOUTS, scaled(0.3), all_faults=False)
    return Figures(listed(outcomes, "steps", "overcome", "rejected", "failed"),
                   outcomes["overcome"] + outcomes["rejected"] + outcomes["failed"])


def histories(mixes: dict[str, history.Mix], calls: dict[str, int],
              settings: list[tuple[float, shapes.Shape, str]], database: Database) -> Figures:
    """Each setting is a share of the calls, a shape and an isolation level."""
    outcomes = sum((history.check(database.connect, mixes[name], scaled(count * share), *where)
                    for share, *where in settings for name, count in calls.items()), Counter())
    return Figures(listed(outcomes, "plain statements", "23U01", "40001", "40P01"),
                   outcomes["calls"])


def change_streams(database: Database) -> Figures:
    outcomes = streams.check(database, scaled(8), events=3000)
    return Figures(f"{outcomes.total():,} deliveries; {listed(outcomes, 'stale', 'deleted')}")


def overlapping_batches(database: Database) -> Figures:
    outcomes = loads.check(database, [ledger.batch] * 8, scaled(100), deadlock_timeout="1s")
    return Figures(listed(outcomes, "committed"))


def large_batches(database: Database) -> Figures:
    outcomes = loads.check(database, [ledger.batch] * 8, scaled(20), slugs_per_key=2,
                           batch_size=100)
    return Figures(listed(outcomes, "committed"))


def batches_and_others(database: Database) -> Figures:
    outcomes = loads.check(database, loads.MIXED, scaled(100), slugs_per_key=2, allowed={"40P01"})
    return Figures(listed(outcomes, "committed", "40P01"))


def faults_under_load(_: Database) -> Figures:
    return Figures(listed(faults.check(scaled(2)), "committed", "cancels", "statement timeouts",
                          "lock timeouts", "lost connections", "crashes"))


def schema_changes(database: Database) -> Figures:
    return Figures(listed(ddl.check(database, scaled(50)), "changes", "calls", "clean failures"))


def memory_over_calls(turn: str, database: Database) -> Figures:
    calls = capped(500_000)
    growth = memory.growth_over_calls(database.connect(), calls, turn)
    return Figures(f"{kilobytes(growth)} in {calls:,} calls")


def memory_over_failures(database: Database) -> Figures:
    calls = capped(100_000)
    growth = memory.growth_over_failures(database.connect(), calls,
                                         memory.FAILING | memory.FAILING_UPSERTS
                                         | memory.FAILING_RELATED)
    return Figures(f"{kilobytes(growth)} in {calls:,} calls")


def memory_in_one_transaction(turn: str, database: Database) -> Figures:
    calls = capped(50_000)
    growth, locks = memory.growth_in_one_transaction(database.connect(), calls, turn)
    return Figures(f"{kilobytes(growth)} in {calls:,} calls; {locks} locks throughout")


def memory_over_a_table(database: Database) -> Figures:
    rows = capped(1_000_000)
    peak = memory.peak_over_a_table(database.connect(), rows)
    return Figures(f"at most {peak / 1024 ** 2:.0f} MB for {rows:,} rows")


def plan_cache(database: Database) -> Figures:
    field_sets = capped(10_000)
    size = memory.memory_after_field_sets(database.connect(), field_sets)
    return Figures(f"{size / 1024 ** 2:.0f} MB in all after {field_sets:,} field sets")


def random_arguments(kind: type[arguments.Arguments], database: Database) -> Figures:
    outcomes = arguments.check(database.connect(), scaled(10_000), kind)
    return Figures(f"{outcomes.total():,} calls, {outcomes['succeeded']:,} succeeded,"
                   f" {len(outcomes) - 1} different SQLSTATEs")


def large_document(database: Database) -> Figures:
    documents.check(database.connect(), capped(100))
    return Figures(f"{capped(100)} MB inserted, compared and merged")


def sync_model(database: Database) -> Figures:
    outcomes = sync_states.check(database.connect(), scaled(250))
    return Figures(listed(outcomes, "cases", "modelled", "predicted"), outcomes["cases"])


def syncs_with_other_writers(database: Database) -> Figures:
    connection = database.connect()
    kinds = list(sync_tables.WITH_OTHER_WRITERS)
    outcomes = sum((sync_states.check(connection, scaled(2), kind)
                    for kind in Random(SEED).sample(kinds, capped(len(kinds)))), Counter())
    ends = Counter(name.rpartition(": ")[2] for name in outcomes.elements() if ": " in name)
    return Figures(listed(ends, "succeeded", "23503", "27000"), outcomes["cases"])


def sync_load(load: Callable, turns: int, names: list[str], database: Database) -> Figures:
    return Figures(listed(load(database, scaled(turns), within=False)
                          + load(database, scaled(turns), within=True), *names))


def large_input(check: Callable[..., sync_sizes.Cost], job: Any, database: Database) -> Figures:
    size = capped(10_000) * 10
    small, large = (check(database, job, rows) for rows in (size, 10 * size))
    return Figures(f"{10 * size:,} rows in {large.growth / 1024 ** 2:.0f} MB,"
                   f" and {large.seconds / small.seconds:.1f} times the CPU time of {size:,}")


def cancelled_sync(database: Database) -> Figures:
    size = capped(1_000_000)
    delay = sync_sizes.cancel_delay(database, sync_sizes.JOBS["one chain"], size, steps=8)
    return Figures(f"{size:,} rows, stopped at 8 points within {delay * 1000:.0f} ms")


def related_tables(database: Database) -> Figures:
    outcomes = families.check(database.connect(), scaled(120))
    return Figures(f"{scaled(120):,} trees of tables", outcomes["calls"])


def racing_orders(database: Database) -> Figures:
    outcomes = sum((order_loads.racing_saves(database, scaled(80), with_syncs)
                    for with_syncs in (False, True)), Counter())
    return Figures(listed(outcomes, "single saves", "batches", "syncs", "40P01"))


USUAL = [(1, shapes.PLAIN, "read committed")]
HIGHER_LEVELS = [(0.05, shapes.PLAIN, level) for level in history.ISOLATION_LEVELS[1:]]
OTHER_TABLES = [(0.01, shape, "read committed") for shape in shapes.OTHERS.values()]
released_histories = partial(histories, history.MIXES, HISTORY_CALLS)
upsert_histories = partial(histories, counters.MIXES, UPSERT_HISTORY_CALLS)

# The longest come first, so that the jobs end at about the same time.
SEEDED: dict[str, Callable[[Database], Figures]] = {
    "History, upsert": partial(upsert_histories, USUAL),
    "History, other functions": partial(released_histories, USUAL),
    "History, upsert, higher isolation": partial(upsert_histories, HIGHER_LEVELS),
    "History, other functions, higher isolation": partial(released_histories, HIGHER_LEVELS),
    "History, upsert, other tables": partial(upsert_histories, OTHER_TABLES),
    "History, other functions, other tables":
        partial(histories, history.MIXES, WITHOUT_PLAIN_WRITES, OTHER_TABLES),
    "Model, upsert_row": partial(model, steps.upsert_row_steps),
    "Model, upsert": partial(model, steps.upsert_steps),
    "Batches, upsert_rows": partial(batch_equality, {puzzles.cases: 100} | TANGLED),
    "Batches, upsert": partial(batch_equality, TANGLED_UPSERTS),
    "Batches, tables that react": batches_on_lively_tables,
    "Interrupted batches": interrupted_batches,
    "Change streams": change_streams,
    "Load, batches of 20": overlapping_batches,
    "Load, batches of 100 that change keys": large_batches,
    "Load, batches and other writers": batches_and_others,
    "Faults": faults_under_load,
    "Schema changes": schema_changes,
    "Random arguments": partial(random_arguments, arguments.Arguments),
    "Random arguments of upsert": partial(random_arguments, UpsertArguments),
    "Random arguments of upsert_sync": partial(random_arguments, SyncArguments),
    "Sync, model": sync_model,
    "Sync, foreign keys and triggers that write": syncs_with_other_writers,
    "Sync, racing syncs": partial(sync_load, sync_loads.racing_syncs, 250, ["syncs"]),
    "Sync, beside other writers": partial(sync_load, sync_loads.syncs_and_writers, 600,
                                          ["syncs", "other writes", "rows moved out", "40P01"]),
    "Related, one by one": related_tables,
    "Related, racing saves": racing_orders,
    "Random arguments for related tables": partial(random_arguments, RelatedArguments)}

# These make no random choice, so that another seed would only repeat them.
SIZES: dict[str, Callable[[Database], Figures]] = {
    "Memory, successful calls": partial(memory_over_calls, memory.TURN),
    "Memory, successful upserts": partial(memory_over_calls, memory.UPSERT_TURN),
    "Memory, related tables": partial(memory_over_calls, memory.RELATED_TURN),
    "Memory, failing calls": memory_over_failures,
    "Memory, one transaction": partial(memory_in_one_transaction, memory.TURN),
    "Memory, upserts in one transaction": partial(memory_in_one_transaction, memory.UPSERT_TURN),
    "Memory, related tables in one transaction":
        partial(memory_in_one_transaction, memory.RELATED_TURN),
    "Memory, a large table": memory_over_a_table,
    "Memory, plan cache": plan_cache,
    **{f"Sync, large, {name}": partial(large_input, sync_sizes.check, job)
       for name, job in sync_sizes.JOBS.items()},
    "Sync, cancel": cancelled_sync,
    **{f"Related, large, {name}": partial(large_input, order_sizes.check, job)
       for name, job in order_sizes.JOBS.items()},
    "Large document": large_document}

# These also run on the plain-SQL edition, which is slower, each at this share of its size.
PORTABLE_SHARES = {
    "History, upsert": 0.002, "Model, upsert": 0.07, "Batches, upsert": 0.06, "Change streams": 0.1,
    "Sync, model": 0.04, "Sync, foreign keys and triggers that write": 0.15,
    "Related, one by one": 0.025, "Related, racing saves": 0.1}
