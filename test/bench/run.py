"""The benchmark. `make bench` runs it, and it prints the tables of docs/performance.md."""

import argparse
import contextlib
from collections.abc import Iterable
from pathlib import Path

import batches
import calls
import chart
import cliffs
import instructions
import scale
import sharded
from citus.cluster import cluster
from comparison import HEADING, Comparison, Work, compare
from support import Database

WORKS = {"calls": calls.works, "batches": batches.works, "citus": sharded.works}
REPORTS = {"scale": lambda database, _: scale.report(database),
           "cliffs": lambda _, given: cliffs.report(given.work, given.rounds or 3, given.size),
           "instructions": lambda *_: instructions.report()}
SETTINGS = {"fsync": "on", "max_wal_size": "8GB", "checkpoint_timeout": "1h"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=[*WORKS, *REPORTS],
                        help="may be repeated; by default calls, batches, scale and cliffs")
    parser.add_argument("--work", default="", help="only the works whose name has this text")
    parser.add_argument("--peer", default="", help="only the peers whose name has this text")
    parser.add_argument("--rounds", type=int, help="by default 5, and 3 for cliffs")
    parser.add_argument("--size", type=int, default=1, help="multiplies the work of cliffs")
    parser.add_argument("--chart", type=Path, help="where to draw the ratios to ON CONFLICT")
    return parser.parse_args()


def open_database(part: str) -> contextlib.AbstractContextManager[Database]:
    if part == "citus":
        return cluster(SETTINGS)
    database = Database()
    for name, value in SETTINGS.items():
        database.connect().execute(f"ALTER SYSTEM SET {name} = '{value}'")
    database.connect().execute("SELECT pg_reload_conf()")
    return database


def report(database: Database, works: Iterable[Work],
           arguments: argparse.Namespace) -> list[Comparison]:
    print(HEADING)
    comparisons = []
    for work in works:
        work.contenders = {name: run for name, run in work.contenders.items()
                           if name == "ours" or arguments.peer in name}
        if arguments.work in work.name and len(work.contenders) > 1:
            results = compare(database.connect(), work, arguments.rounds or 5)
            print(*results, sep="\n", flush=True)
            comparisons += results
    return comparisons


def main() -> None:
    arguments = parse_arguments()
    comparisons = []
    for part in arguments.part or ["calls", "batches", "scale", "cliffs"]:
        with open_database(part) as database:
            version = database.connect().execute("SHOW server_version").fetchone()[0]
            print(f"\n{part}, on PostgreSQL {version}\n")
            if part in REPORTS:
                for line in REPORTS[part](database, arguments):
                    print(line, flush=True)
            else:
                comparisons += report(database, WORKS[part](database), arguments)

    if arguments.chart:
        arguments.chart.write_text(chart.draw(
            [each for each in comparisons if each.peer == "ON CONFLICT"],
            "Rows a second on two keys, relative to ON CONFLICT on one"))


if __name__ == "__main__":
    main()
