"""Adds up the checks that separate runs of `make stress` have made on the same code."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from support import TOP

RECORD = Path(os.environ.get("STRESS_RECORD", TOP / "build/stress.jsonl"))
CHECKS = "test/models/*.py", "test/stress/*.py"
EXTENSION = "src/*/*", "sql/article_upsert--*"
PORTABLE = ("portable/*.sql",)

# A check takes the seeds that follow its own for its cases, so closer seeds share cases.
SEED_DISTANCE = 1_000_000


class Entry(NamedTuple):
    check: str
    seed: int
    scale: float
    has_passed: bool
    checked_calls: int


def fingerprint(edition: tuple[str, ...]) -> str:
    """A change to one edition leaves the runs on the other valid."""
    paths = sorted(path for pattern in edition + CHECKS for path in TOP.glob(pattern)
                   if path.suffix not in (".o", ".d"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def add(source: str, entry: Entry, record: Path = RECORD) -> None:
    record.parent.mkdir(exist_ok=True)
    with record.open("a") as file:
        print(json.dumps([source, *entry]), file=file)


def entries_of(sources: Collection[str], record: Path = RECORD) -> list[Entry]:
    lines = map(json.loads, record.read_text().splitlines() if record.exists() else ())
    return [Entry(*fields) for source, *fields in lines if source in sources]


def distinct(entries: Iterable[Entry]) -> list[Entry]:
    """Those that passed, but of runs that share cases only the largest."""
    kept: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: -entry.checked_calls):
        if entry.has_passed and not any(other.check == entry.check
                                        and abs(other.seed - entry.seed) < SEED_DISTANCE
                                        for other in kept):
            kept.append(entry)
    return kept


def next_run(entries: list[Entry], scale: float, checks: list[str],
             once: Iterable[str]) -> tuple[int, list[str]]:
    """The first seed that has not been through all checks, and those that it lacks.

    The checks in `once` need only one seed.
    """
    done = {(entry.check, entry.seed) for entry in entries if entry.scale >= scale}
    checks = [check for check in checks if check not in once or (check, 1) not in done]
    seed = 1
    while checks and all((check, seed) in done for check in checks):
        seed += SEED_DISTANCE
    return seed, [check for check in checks if (check, seed) not in done]


def summary(entries: list[Entry]) -> str:
    counted = distinct(entries)
    failures = sorted({f"{entry.check} (STRESS_SEED={entry.seed})"
                       for entry in entries if not entry.has_passed})
    return (f"All runs on this code: {sum(entry.checked_calls for entry in counted):,} checked"
            f" calls. Seeds: {len({entry.seed for entry in counted})}. "
            + (f"Failed: {'; '.join(failures)}" if failures else "None failed."))
