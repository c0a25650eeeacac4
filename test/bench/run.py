"""The benchmark. `make bench` runs it, and it prints the tables of docs/benchmarks.md."""

import argparse
import contextlib
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import batches
import calls
import cliffs
import instructions
import page
import portable_edition
import related
import scale
import sharded
import syncs
from citus.cluster import cluster
from comparison import HEADING, Work, compare
from support import Database

SETTINGS = {"fsync": "on", "max_wal_size": "8GB", "checkpoint_timeout": "1h"}


def compare_all(works: Callable[[Database], Iterator[Work]], database: Database,
                given: argparse.Namespace) -> Iterator[str]:
    yield HEADING
    for work in works(database):
        work.contenders = {name: run for name, run in work.contenders.items()
                           if name == "ours" or given.peer.search(name)}
        if given.work.search(work.name) and len(work.contenders) > 1:
            yield from compare(database.connect(), work, given.rounds or 5)


# Each gives the heading of its table, and then the lines.
PARTS = {
    "calls": partial(compare_all, calls.works),
    "batches": partial(compare_all, batches.works),
    "sync": partial(compare_all, syncs.works),
    "related": partial(compare_all, related.works),
    "cliffs": lambda database, given: cliffs.report(
        given.work, given.rounds or 3, given.size,
        has_merge=database.connect().info.server_version >= 150000),
    "scale": lambda database, given: scale.report(database, given.work, given.rounds or 3),
    "portable": lambda _, given: portable_edition.report(given.work, given.rounds or 5),
    "citus": partial(compare_all, sharded.works),
    "instructions": lambda _, given: instructions.report(given.work, given.profiles),
}
USUAL_PARTS = ["calls", "batches", "sync", "related", "cliffs", "scale", "portable"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS,
                        help=f"may be repeated; by default {', '.join(USUAL_PARTS)}")
    parser.add_argument("--work", type=re.compile, default="",
                        help="only the works whose name has this regular expression")
    parser.add_argument("--peer", type=re.compile, default="",
                        help="likewise the peers, in the parts that compare")
    parser.add_argument("--rounds", type=int, help="by default 3 for cliffs and scale, else 5")
    parser.add_argument("--size", type=int, default=1, help="multiplies the work of cliffs")
    parser.add_argument("--profiles", type=Path, help="a folder for the profiles of instructions")
    parser.add_argument("--update", action="store_true",
                        help="write the figures into docs/benchmarks.md, and draw the chart")
    return parser.parse_args()


def open_database(part: str) -> contextlib.AbstractContextManager[Database]:
    if part == "citus":
        return cluster(SETTINGS)
    database = Database()
    for name, value in SETTINGS.items():
        database.connect().execute(f"ALTER SYSTEM SET {name} = '{value}'")
    database.connect().execute("SELECT pg_reload_conf()")
    return database


def main() -> None:
    arguments = parse_arguments()
    for part in arguments.part or USUAL_PARTS:
        start = time.monotonic()
        with open_database(part) as database:
            version = database.connect().execute("SHOW server_version").fetchone()[0]
            lines = PARTS[part](database, arguments)
            print(f"\n{part}, on PostgreSQL {version}\n\n{next(lines)}")
            for line in lines:
                print(line, flush=True)
                if arguments.update and part != "portable":
                    page.update(part, line)
        print(f"\n{part} took {time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    main()
