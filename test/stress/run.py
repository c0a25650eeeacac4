"""The long form of every check. `make stress` runs it, and it prints a table of what it did."""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from stress import totals
from stress.checks import PORTABLE_SHARES, SEEDED, SIZES, Figures
from stress.settings import SCALE, SEED
from support import Database, Server

MOST_JOBS = 4
PORTABLE = "Plain SQL: "
NAMES = [*SEEDED, *(PORTABLE + name for name in PORTABLE_SHARES), *SIZES]
EXTENSION_SOURCE, PORTABLE_SOURCE = SOURCES = [totals.fingerprint(edition) for edition in
                                               (totals.EXTENSION, totals.PORTABLE)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=[""], help="the starts of their names")
    parser.add_argument("--next", action="store_true",
                        help="finish the seed that was cut short on this code, or take a new one")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    return parser.parse_args()


def run_here(name: str) -> None:
    """On a server of its own, where no other check's transaction keeps dead rows about."""
    with Server() as server, server.database() as database:
        print(json.dumps((SEEDED | SIZES)[name](database)))


def run_child(seed: int, name: str) -> tuple[Figures | None, float]:
    """In a process of its own, since the seed, the scale and the edition are read on import."""
    check, settings = name.removeprefix(PORTABLE), {"STRESS_SEED": str(seed)}
    if check != name:
        settings |= {"ARTICLE_UPSERT_EDITION": "portable",
                     "STRESS_SCALE": str(SCALE * PORTABLE_SHARES[check])}
    start = time.monotonic()
    child = subprocess.run([sys.executable, __file__, "--child", check], env=os.environ | settings,
                           capture_output=True, text=True)
    figures = None if child.returncode else Figures(*json.loads(child.stdout))
    if figures is None:
        print(f"{name} failed:\n{child.stderr}", file=sys.stderr, flush=True)
    # An interrupted check has neither passed nor failed.
    if child.returncode >= 0:
        source = EXTENSION_SOURCE if check == name else PORTABLE_SOURCE
        totals.add(source, totals.Entry(name, seed, SCALE, figures is not None,
                                        figures.checked_calls if figures else 0))
    return figures, time.monotonic() - start


def main(arguments: argparse.Namespace) -> None:
    chosen = [name for name in NAMES if name.startswith(tuple(arguments.checks))]
    if not chosen:
        sys.exit(f"No such check. There are: {'; '.join(NAMES)}")
    seed = SEED
    if arguments.next:
        seed, chosen = totals.next_run(totals.entries_of(SOURCES), SCALE, chosen, once=SIZES)
    with Database() as database:
        version = database.connect().info.parameter_status("server_version").split()[0]

    print("| Check | Checked calls | Passed with | Seconds |\n|---|--:|---|--:|", flush=True)
    start, total, failed = time.monotonic(), 0, []
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MOST_JOBS)) as pool:
        outcomes = pool.map(partial(run_child, seed), chosen)
        for name, (figures, seconds) in zip(chosen, outcomes):
            text, calls = figures or Figures("FAILED")
            print(f"| {name} | {f'{calls:,}' if calls else ''} | {text} | {seconds:.0f} |",
                  flush=True)
            total += calls
            failed += [name] * (figures is None)
    print(f"\n{total:,} checked calls in {time.monotonic() - start:.0f} s on PostgreSQL {version},"
          f" STRESS_SEED={seed}, STRESS_SCALE={SCALE:g}")
    print(totals.summary(totals.entries_of(SOURCES)))
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    given = parse_arguments()
    if given.child:
        run_here(given.child)
    else:
        main(given)
