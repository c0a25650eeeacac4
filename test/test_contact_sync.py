"""examples/contact-sync, with the command from the checkout. test/orms tests the command itself."""

import csv
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from support import EXAMPLES, PSQL, TOP, DatabaseTest

EXAMPLE = EXAMPLES / "contact-sync"
FILE = (EXAMPLE / "contacts.csv").read_bytes()
REJECTS = [("7", "C7", "22008"), ("8", "C88", "23U02"), ("10", "C10", "23U03"),
           ("11", "C11", "23U03")]
SYNCED = [
    ("C1", "ann@example.test", "555-01", "Ann", "1990-03-04", None, False),
    ("C2", "bob@example.test", None, "Bob, Jr.", None, "Met at a fair", False),
    ("C3", "cat@example.test", "555-04", "Cat", "1985-11-12", None, False),
    ("C4", "dan@example.test", "555-05", "Dan", None, None, False),
    ("C5", "eve@example.test", None, "Eve", None, "Owes us lunch", False),
    ("C6", "fay@example.test", "555-06", "Fay", None, None, True),
    ("C7", "gil@example.test", None, "Gil", "1979-02-28", None, False),
    ("C8", "hal@example.test", None, "Hal", None, None, False),
    ("C9", "zoe@example.test", "555-06", "Zoë", "2001-05-06", None, False),
]


class ContactSyncTest(DatabaseTest):
    maxDiff = None

    def setUp(self):
        super().setUp()
        self.database.run(*PSQL, "--file", EXAMPLE / "schema.sql")
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.directory / "options.json").write_bytes((EXAMPLE / "options.json").read_bytes())

    def sync(self, file, status, *options):
        """Runs the last command of the example's README, and returns what it prints."""
        (self.directory / "contacts.csv").write_bytes(file)
        command = re.search(r"(?s)\narticle-upsert (sync .*?)\n```",
                            (EXAMPLE / "README.md").read_text())[1]
        done = subprocess.run(
            " ".join([sys.executable, "-m article_upsert", command, *options]), shell=True,
            cwd=self.directory, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            env={**self.database.env, "PYTHONPATH": str(TOP / "clients/python/src")})
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def rejects(self):
        with open(self.directory / "rejects.csv", newline="") as file:
            return [(row["line"], row["crm_id"], row["code"]) for row in csv.DictReader(file)]

    def row_versions(self):
        return self.rows("SELECT id, xmin::text, ctid FROM contacts ORDER BY id")

    def test_the_sync_and_a_second_run_that_writes_nothing(self):
        self.sync(FILE, 1)
        self.assertEqual(self.rows("""
            SELECT crm_id, email, phone, name, born::text, notes, deleted_at IS NOT NULL
            FROM contacts ORDER BY id"""), SYNCED)
        self.assertEqual(self.rejects(), REJECTS)
        before = self.row_versions()
        self.assertIn("0 inserted, 0 updated, 6 unchanged, 4 rejected", self.sync(FILE, 1))
        self.assertEqual(self.row_versions(), before)

    def test_a_dry_run_changes_nothing(self):
        before = self.row_versions()
        self.assertIn("phone: 555-03 -> 555-04", self.sync(FILE, 1, "--dry-run"))
        self.assertEqual((self.row_versions(), self.rejects()), (before, REJECTS))

    def test_two_contacts_swap_phones(self):
        self.sync(FILE.replace(b"555-05", b"555-03"), 1)
        self.assertEqual(self.rows("SELECT id, phone FROM contacts WHERE id IN (3, 4) ORDER BY id"),
                         [(3, "555-04"), (4, "555-03")])

    def test_a_row_that_could_be_anybodys_fails_the_run(self):
        before = self.row_versions()
        self.assertIn("line 12", self.sync(FILE + b" , ,,Nobody,\n", 2))
        self.assertEqual(self.row_versions(), before)
