"""The history check is only evidence if it tells wrong recipes from right ones."""

import unittest

from models.linearizability import Step, explains
from models.operations import Article, Operation
from stress import history, recipes
from support import Database
from support.client import Reply

# The check ends at the first violation, which comes within a few hundred calls.
UNTIL_CAUGHT = 200_000


class RecipeTest(unittest.TestCase):
    def check(self, recipe, mix, calls):
        with Database(extension=False) as database:
            database.connect().execute(f"SET check_function_bodies = off; {recipe}")
            history.check(database.connect, mix, calls)

    def test_look_up_then_write_shows_a_raw_unique_violation(self):
        with self.assertRaisesRegex(history.Violation, "^An error.*\n.*duplicate key|^No serial"):
            self.check(recipes.look_up_then_write(), recipes.ARTICLES, UNTIL_CAUGHT)

    def test_look_up_then_write_with_retries_has_no_serial_order(self):
        with self.assertRaisesRegex(history.Violation, "^No serial order"):
            self.check(recipes.look_up_then_write(on_collision="NULL;"), recipes.ARTICLES,
                       UNTIL_CAUGHT)

    def test_read_merge_write_loses_a_key(self):
        with self.assertRaisesRegex(history.Violation, "^No serial order"):
            self.check(recipes.read_merge_write(), recipes.SAVES, UNTIL_CAUGHT)

    def test_read_compute_write_loses_an_increment_and_lets_two_editors_win(self):
        for mix in (recipes.COUNTS, recipes.EDITS):
            with self.assertRaisesRegex(history.Violation, "^No serial order"):
                self.check(recipes.read_compute_write(), mix, UNTIL_CAUGHT)

    def test_all_pass_under_a_table_lock(self):
        self.check(recipes.look_up_then_write("LOCK articles IN SHARE ROW EXCLUSIVE MODE;"),
                   recipes.ARTICLES, 500)
        self.check(recipes.read_merge_write("LOCK school_configs IN SHARE ROW EXCLUSIVE MODE;"),
                   recipes.SAVES, 500)
        for mix in (recipes.COUNTS, recipes.EDITS):
            self.check(recipes.read_compute_write("LOCK articles IN SHARE ROW EXCLUSIVE MODE;"),
                       mix, 500)


def write(sent, answered, value):
    return Step(sent, answered, lambda state: value)


def read(sent, answered, value):
    return Step(sent, answered, lambda state: state if state == value else None, read_only=True)


class SearchTest(unittest.TestCase):
    def test_overlapping_steps_go_in_either_order(self):
        threads = [[write(0, 2, "a")], [write(1, 3, "b")]]
        self.assertTrue(explains(threads, "", "a"))
        self.assertTrue(explains(threads, "", "b"))
        self.assertFalse(explains(threads, "", ""))

    def test_a_read_sees_a_write_that_was_answered_before_it(self):
        self.assertTrue(explains([[write(0, 2, "a")], [read(1, 3, "")]], "", "a"))
        self.assertFalse(explains([[write(0, 1, "a")], [read(2, 3, "")]], "", "a"))

    def test_a_write_takes_effect_once(self):
        self.assertFalse(explains([[write(0, 9, "a")], [read(1, 2, "a"), read(3, 4, "")]], "", "a"))


class OwnWriteTest(unittest.TestCase):
    """A get-or-create batch inserts a row, and its second input finds that row by one key."""

    def judge(self, found):
        ours = Article(1, 0, "e0", "s0", "", frozenset())
        theirs = Article(2, 0, "e1", "s1", "", frozenset())
        other = Article(3, 0, "e2", "s2", "", frozenset())

        def event(sent, answered, *results):
            rows = [(action, *map(str, (row.id, *row[2:5])), "{}") for _, action, row in results]
            inputs = [given for given, *_ in results]
            return [history.Event(sent, answered, Operation("", inputs, "get or create"),
                                  Reply(rows))]

        history.judge([
            event(0, 5, (ours, "inserted", ours), (ours._replace(slug="s1"), "unchanged",
                                                   ours._replace(id=found))),
            event(1, 2, (theirs, "inserted", theirs)),
            event(3, 4, (other._replace(slug="s0"), "unchanged", other))],
            frozenset([other]), frozenset([ours, theirs, other]), history.EVERYTHING,
            "read committed")

    def test_it_sees_its_own_row_before_others_do(self):
        self.judge(found=1)

    def test_it_cannot_find_a_row_that_never_was(self):
        with self.assertRaises(history.Violation):
            self.judge(found=4)
