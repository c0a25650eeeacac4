"""Usage: scripts/with-server /usr/bin/python3 test/orms/time_command.py load|sync

Times the command beside psql's \\copy into a temporary table followed by the same call.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import PSQL, TOP, Database

COLUMNS = ["crm_id", "email", "name", "born", "score"]

# A load fills an empty table, and a sync finds that 1% of the rows differ.
WORK = {"load": ("upsert", "TRUNCATE contacts"),
        "sync": ("upsert_sync", "UPDATE contacts SET name = '' WHERE crm_id LIKE '%00'")}


def write_files(directory: Path, count: int) -> None:
    with open(directory / "rows.csv", "w") as table, open(directory / "rows.jsonl", "w") as lines:
        writer = csv.writer(table)
        writer.writerow(COLUMNS)
        for n in range(count):
            row = [f"C{n}", f"user{n}@example.test", f"Person {n}", f"19{n % 100:02}-03-04", n / 4]
            writer.writerow(row)
            print(json.dumps(dict(zip(COLUMNS, row))), file=lines)


def measure(database: Database, setup: str, command: list[str], cwd: Path) -> tuple[float, int]:
    """Returns the seconds and the client's peak megabytes."""
    database.run(*PSQL, "-c", setup, "-c", "VACUUM ANALYZE contacts", "-c", "CHECKPOINT")
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, env={
        **database.env, "PYTHONPATH": str(TOP / "clients/python/src")})
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss // 1024


def by_hand(function: str, file: str) -> list[str]:
    if file == "rows.csv":
        stage, copy = ", ".join(f"{name} text" for name in COLUMNS), "(FORMAT csv, HEADER)"
        data = "'stage'::regclass"
    else:
        stage, copy, data = "line json", "", "(SELECT json_agg(line) FROM stage)"
    return [*PSQL, "--single-transaction", "-c", f"CREATE TEMP TABLE stage ({stage})",
            "-c", f"\\copy stage FROM {file} {copy}",
            "-c", f"SELECT count(*) FROM {function}(NULL::contacts, {data}, '{{crm_id,email}}')"]


def main() -> None:
    verb = sys.argv[1]
    function, setup = WORK[verb]
    with Database() as database, tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_files(directory, 1_000_000)
        database.run(*PSQL, "-c", """CREATE TABLE contacts (
                         crm_id text, email text, name text, born date, score numeric)""",
                     "-c", "\\copy contacts FROM rows.csv (FORMAT csv, HEADER)",
                     "-c", "ALTER TABLE contacts ADD PRIMARY KEY (crm_id), ADD UNIQUE (email)",
                     cwd=directory)
        for file in ("rows.csv", "rows.jsonl"):
            ours = [sys.executable, "-m", "article_upsert", verb, "contacts", file,
                    "--key=crm_id", "--key=email"]
            peer, _ = measure(database, setup, by_hand(function, file), directory)
            seconds, megabytes = measure(database, setup, ours, directory)
            print(f"{verb} {file}: {seconds:.1f} s, {seconds / peer:.2f} of COPY and the call, "
                  f"{megabytes} MB", flush=True)


if __name__ == "__main__":
    main()
