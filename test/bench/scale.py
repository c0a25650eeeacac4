"""How a batch's time and memory grow with its input."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from batches import KEYS
from comparison import ARTICLES, prepare, with_range
from support import Database

# The nth row's key and title, max_rejects, the share of rejected rows, and the smaller size.
INPUTS = {
    "new rows": ("n", "'Title'", 0, 0, 20_000),
    "1% violate NOT NULL": ("n", "CASE WHEN n % 100 > 0 THEN 'Title' END", -1, 0.01, 20_000),
    "all violate NOT NULL": ("n", "NULL::text", -1, 1, 20_000),
    "one key, never changed": ("0", "'Title'", 0, 0, 20_000),
    "one key, changed by every row": ("0", "'Title ' || n", 0, 0, 2_000),
}


def private_megabytes(pid: int) -> float:
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def load(database: Database, key: str, title: str, max_rejects: int, rejected: float,
         rows: int) -> tuple:
    """Seconds and peak private memory, in a new backend and on a table analysed while empty."""
    with database.connect() as connection:
        prepare(connection, ARTICLES.format(rows=0) + f"""
            DROP TABLE IF EXISTS stage;
            CREATE TABLE stage AS
            SELECT 'feed-' || {key} AS external_key, 'slug-' || {key} AS slug, {title} AS title
            FROM generate_series(1, {rows}) AS n ORDER BY md5(n::text)""")

    with database.connect() as connection, ThreadPoolExecutor() as pool:
        def call() -> float:
            start = time.perf_counter()
            counts = connection.execute(f"""
                SELECT count(*), count(error)
                FROM upsert_from('articles', 'stage', {KEYS}, max_rejects => {max_rejects})
                """).fetchone()
            assert counts == (rows, rows * rejected), counts
            return time.perf_counter() - start

        pid, peak = connection.info.backend_pid, 0.0
        seconds = pool.submit(call)
        while not seconds.done():
            peak = max(peak, private_megabytes(pid))
            time.sleep(0.01)
        return seconds.result(), peak


def report(database: Database, work: re.Pattern, rounds: int) -> Iterator[str]:
    yield ("| Input | Rows | Seconds | 10 times the rows | Growth (range) | Peak private memory |\n"
           "|---|--:|--:|--:|--:|--:|")
    for name, (*shape, rows) in INPUTS.items():
        if not work.search(name):
            continue
        runs = [load(database, *shape, size) for _ in range(rounds) for size in (rows, 10 * rows)]
        seconds, peaks = zip(*runs)
        small, large = seconds[::2], seconds[1::2]
        growth = [b / a for a, b in zip(small, large)]
        yield (f"| {name} | {rows:,} | {median(small):.2f} | {median(large):.1f} "
               f"| {with_range(growth)} | {max(peaks):.0f} MB |")
