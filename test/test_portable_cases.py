"""The extension's regression cases and the manual's examples, on the plain-SQL edition."""

import re
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor

from portable import cases, left_out
from support import TOP, run
from test_docs import END_OF_BLOCK, blocks_of, tidy


def setUpModule():
    run("make", "--silent", "portable", cwd=TOP)


class RegressionTest(unittest.TestCase):
    maxDiff = None

    def test_every_file(self):
        names = {path.stem for path in TOP.glob("sql/*.sql") if "--" not in path.stem}
        skipped = set(" ".join(left_out.FILES.values()).split())
        self.assertLessEqual(skipped | left_out.PARAGRAPHS.keys(), names)
        chosen = sorted(names - skipped)
        with ThreadPoolExecutor(2) as pool:
            for name, differences in zip(chosen, pool.map(self.differences, chosen)):
                with self.subTest(name):
                    self.assertEqual("\n".join(differences), "")

    def differences(self, name):
        with cases.portable_database() as database:
            return cases.differences(database, name)


class ManualTest(unittest.TestCase):
    maxDiff = None

    def test_every_page(self):
        for path in (TOP / "README.md", *sorted(TOP.glob("docs/*.md"))):
            blocks = blocks_of(path.read_text())
            if blocks and path.name not in left_out.PAGES:
                self.check_page(path.name, blocks)

    def check_page(self, name, blocks):
        script = "".join(f"{block.sql};\\echo '{END_OF_BLOCK}'\n" for block in blocks)
        script = re.sub(r"CREATE EXTENSION (IF NOT EXISTS )?article_upsert", "", script)
        with cases.portable_database() as database:
            output = subprocess.run(["psql", "--no-psqlrc", "--quiet"], input=script, cwd=TOP,
                                    env=database.env, text=True, stdout=subprocess.PIPE,
                                    stderr=subprocess.STDOUT).stdout
        for block, printed in zip(blocks, output.split(END_OF_BLOCK + "\n")[:-1], strict=True):
            if cases.ALLOWED_REFUSAL in printed or any(t in block.sql for t in left_out.EXAMPLES):
                continue
            with self.subTest(f"{name}:{block.line}"):
                if block.expected is None:
                    self.assertNotRegex(printed, r"(?m)^(ERROR|FATAL):|error:")
                else:
                    self.assertEqual(*(tidy("\n".join(cases.without_messages(text.splitlines())))
                                       for text in (printed, block.expected)))
