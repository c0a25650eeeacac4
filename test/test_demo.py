"""`make demo` shows what it says it does."""

import re
import subprocess

from support import SCRIPTS, DatabaseTest

RACE = """\
B saves: {0}
Stored:  {0}
"""


def rows_with(text, output):
    return [" ".join(line.split()) for line in output.splitlines() if text in line]


class DemoTest(DatabaseTest):
    def test_demo(self):
        output = subprocess.run(SCRIPTS / "demo", env=self.database.env, text=True, check=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
        _, either_key, race, first_race, login, order, sync = output.split("\n=== ")

        stored = ["1 | feed-101 | blue-notes | Blue notes",
                  "2 | feed-202 | green-notes | Green notes"]
        self.assertEqual(rows_with("| feed-", either_key), [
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

        self.assertEqual(rows_with("@example.com", login), [
            "inserted | 1 | | ann@example.com | 1 | 2026-03-01 09:00:00 |",
            "updated | 1 | sso-7 | ann@example.com | 2 | 2026-03-03 09:00:00"
            " | {sso_id,logins,last_seen}",
            "updated | 1 | sso-7 | ann.b@example.com | 3 | 2026-03-03 09:00:00 | {email,logins}"])

        self.assertEqual(rows_with("| N1", order),
                         ["inserted | 1 | N1 | 1 |", "updated | 1 | N1 | 1 | {lines}"])
        self.assertEqual(rows_with("{gift}", order), [
            "1 | A | 2 | {gift}", "2 | B | 1 | {gift}", "2 | B | 3 | {gift}", "3 | C | 1 | {gift}"])

        before, preview, report, after, rejects, empty_file = re.split(
            r"(?m)^(?:A preview|The sync does|Everybody keeps|rejects.csv|The next).*\n", sync)
        counts = "1 inserted, 4 updated, 1 deleted, 1 unchanged, 4 rejected."
        self.assertEqual(report, preview.replace(f"Dry run: {counts} Nothing was written.",
                                                 f"contacts: {counts}"))
        self.assertEqual(rows_with("cat@", report),
                         ["4 updated C3, cat@example.test phone: 555-03 -> 555-04"])
        self.assertEqual(rows_with("fay@", before + report + after), [
            "6 | C6 | fay@example.test | 555-06 | Fay | | f",
            "deleted C6, fay@example.test",
            "6 | C6 | fay@example.test | 555-06 | Fay | | t"])
        self.assertEqual(rows_with("Gil", after), ["7 | C7 | gil@example.test | | Gil | | f"])
        self.assertRegex(rejects, r"^line,.*\n7,22008,.*,C7,gil@example.test,")
        self.assertIn("would delete 8 of the 8 rows", empty_file)
