"""`make demo` shows what it says it does."""

import subprocess

from support import SCRIPTS, DatabaseTest

RACE = """\
B saves: {0}
Stored:  {0}
"""


class DemoTest(DatabaseTest):
    def test_demo(self):
        output = subprocess.run(SCRIPTS / "demo", env=self.database.env, text=True, check=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
        _, either_key, race, first_race, sync = output.split("\n=== ")

        stored = ["1 | feed-101 | blue-notes | Blue notes",
                  "2 | feed-202 | green-notes | Green notes"]
        rows = [" ".join(line.split()) for line in either_key.splitlines() if "| feed-" in line]
        self.assertEqual(rows, [
            *stored,
            "3 | feed-303 | amber-notes | Amber notes | inserted",
            "1 | feed-101 | blue-revised | Blue notes | updated",
            "1 | feed-303 | blue-notes | Blue notes | updated",
            "1 | feed-101 | blue-notes | Blue notes, revised | updated",
            *stored])
        self.assertRegex(either_key, r"(?s)row \(id\)=\(1\).*row \(id\)=\(2\).*SQLSTATE: 23U01")

        self.assertIn(RACE.format('{"signageDesign": "dark", "editorDayCutover": "04:00", '
                                  '"assignmentDeadlineFormat": "date"}'), race)
        self.assertIn(RACE.format('{"signageDesign": "dark", "assignmentDeadlineFormat": "date"}'),
                      first_race)

        self.assertRegex(sync, r"rejects.csv:\nline,.*\n10,C1,dan@example.test,.*,23U01,")
