"""`make stress` adds up its runs, and counts no case twice."""

import tempfile
import unittest
from pathlib import Path

from stress import totals
from stress.totals import SEED_DISTANCE, Entry

SECOND, THIRD = 1 + SEED_DISTANCE, 1 + 2 * SEED_DISTANCE


def passed(check, seed, calls=10, scale=1):
    return Entry(check, seed, scale, True, calls)


class TotalsTest(unittest.TestCase):
    def test_runs_that_share_cases_count_once(self):
        entries = [passed("a", 1), passed("a", 1, 30), passed("a", 2), passed("b", 1),
                   passed("a", SECOND), Entry("b", SECOND, 1, False, 0)]
        self.assertEqual(totals.summary(entries),
                         "All runs on this code: 50 checked calls. Seeds: 2."
                         f" Failed: b (STRESS_SEED={SECOND})")

    def test_runs_on_other_code_do_not_count(self):
        record = Path(self.enterContext(tempfile.TemporaryDirectory())) / "record"
        self.assertEqual(totals.entries_of(["new"], record), [])
        totals.add("old", passed("a", 1), record)
        totals.add("new", passed("b", 1), record)
        self.assertEqual(totals.entries_of(["new"], record), [passed("b", 1)])

    def test_the_next_run_finishes_a_seed_or_takes_a_new_one(self):
        def next_after(*entries):
            return totals.next_run(list(entries), 1, ["a", "b", "size"], once=["size"])

        first = passed("a", 1), passed("b", 1), passed("size", 1)
        self.assertEqual(next_after(passed("a", 1, scale=0.1)), (1, ["a", "b", "size"]))
        self.assertEqual(next_after(*first[:2]), (1, ["size"]))
        self.assertEqual(next_after(*first, passed("a", SECOND)), (SECOND, ["b"]))
        self.assertEqual(next_after(*first, passed("a", SECOND), passed("b", SECOND)),
                         (THIRD, ["a", "b"]))
