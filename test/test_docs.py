"""Runs the SQL in the manual.

The ```sql blocks of a page run in order, in one quiet psql session, on a new server. A ```text
block directly after one is its expected output, errors included. Any other error fails.
"""

import re
import subprocess
import unittest
from dataclasses import dataclass

import psycopg

from support import TOP, DatabaseTest, Server

BLOCK = re.compile(r"^```sql\n(.*?)^```\n(?:\s*```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
END_OF_BLOCK = "-- end of block --"


@dataclass
class Block:
    line: int
    sql: str
    expected: str | None


def blocks_of(page):
    return [Block(page.count("\n", 0, match.start()) + 1, *match.groups())
            for match in BLOCK.finditer(page)]


def outputs_of(blocks):
    # The semicolon runs a last statement that lacks its own.
    script = "".join(f"{block.sql};\\echo '{END_OF_BLOCK}'\n" for block in blocks)
    with Server() as server:
        creates_it = re.search(r"CREATE EXTENSION (IF NOT EXISTS )?article_upsert", script)
        database = server.database(extension=not creates_it)
        psql = subprocess.run(["psql", "--no-psqlrc", "--quiet"], input=script,
                              env=database.env, cwd=TOP, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return psql.stdout.split(END_OF_BLOCK + "\n")[:-1]


def tidy(output):
    return "\n".join(line.rstrip() for line in output.splitlines()).strip("\n")


def anchors_of(page):
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", page)]


def names_in_table(page, first_heading):
    """The names in the first column."""
    text = (TOP / "docs" / page).read_text()
    table = re.search(rf"(?m)^\| {first_heading} \|.*\n(\|.*\n)+", text)
    return {name for row in table[0].splitlines()
            for name in re.findall(r"`(\w+)`", row.split("|")[1])}


class DocsTest(unittest.TestCase):
    maxDiff = None

    def test_every_page(self):
        pages = {path: blocks_of(path.read_text())
                 for path in (TOP / "README.md", *sorted(TOP.glob("docs/*.md")))}
        self.assertTrue(pages[TOP / "README.md"])
        for path, blocks in pages.items():
            if blocks:
                self.check_page(path.relative_to(TOP), blocks)

    def check_page(self, name, blocks):
        for block, output in zip(blocks, outputs_of(blocks), strict=True):
            with self.subTest(f"{name}:{block.line}"):
                if block.expected is None:
                    self.assertNotRegex(output, r"(?m)^(ERROR|FATAL):|error:|^invalid command")
                else:
                    self.assertMultiLineEqual(tidy(output), tidy(block.expected))

    def test_relative_links_lead_somewhere(self):
        for path in (*TOP.glob("*.md"), *TOP.glob("docs/*.md"), *TOP.glob("examples/*/README.md")):
            for file, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", path.read_text()):
                with self.subTest(page=path.name, file=file, anchor=anchor):
                    target = path.parent / file if file else path
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(target.read_text()))


class ReferenceTest(DatabaseTest):
    """The hint for an unknown name lists all that there are."""

    def choices(self, function, options):
        self.connection.execute("CREATE TABLE IF NOT EXISTS t (k int PRIMARY KEY)")
        with self.assertRaises(psycopg.errors.InvalidParameterValue) as raised:
            self.rows(f"SELECT * FROM {function}(NULL::t, '[]', '{{k}}', '{options}')")
        names = set(re.findall(r'"(\w+)"', raised.exception.diag.message_hint))
        self.assertGreater(len(names), 10)
        return names

    def test_every_rule_has_its_row(self):
        self.assertEqual(self.choices("upsert", '{"columns": {"k": "no such thing"}}'),
                         names_in_table("reference.md", "Rule"))

    def test_every_option_has_its_row(self):
        self.assertEqual(self.choices("upsert", '{"no such thing": 1}'),
                         names_in_table("reference.md", "Option"))

    def test_every_option_of_a_sync_has_its_row(self):
        shared = names_in_table("reference.md", "Option") - {"delete_when", "lock_unchanged"}
        self.assertEqual(self.choices("upsert_sync", '{"no such thing": 1}'),
                         shared | names_in_table("sync.md", "Option"))
