"""One-row calls against a model, and batches against one-row calls."""

from models import batch_cases, puzzles, steps
from stress import batches, single_calls
from stress.settings import IS_USUAL_RUN, scaled
from support import DatabaseTest

ACTIONS = {"inserted", "updated", "unchanged", "stale"}
UPSERT_ACTIONS = ACTIONS | {"skipped", "deleted", "unmatched"}
REFUSALS = {"23U01", "23U02", "22004", "23502", "23505", "23514", "22P02", "22001", "42703"}
FEED_OPTIONS = {"updated with scope", "22023 with scope", "23505 with scope", "skipped with unless",
                "updated with formats", "22007 with formats", "updated with rename"}


class ModelTest(DatabaseTest):
    def assertReached(self, outcomes, wanted):
        if IS_USUAL_RUN:
            self.assertLessEqual(wanted, set(+outcomes))

    def test_single_calls_do_what_the_model_does(self):
        outcomes = single_calls.check(self.connection, scaled(100), steps.upsert_row_steps)
        self.assertReached(outcomes, ACTIONS | REFUSALS)

    def test_calls_of_upsert_do_what_the_model_does(self):
        outcomes = single_calls.check(self.connection, scaled(60), steps.upsert_steps)
        self.assertReached(outcomes, UPSERT_ACTIONS | REFUSALS | FEED_OPTIONS)

    def test_batches_of_upsert_equal_single_calls(self):
        tiny, small = map(batch_cases.through_upsert, (batch_cases.TINY, batch_cases.SMALL))
        outcomes = batches.check(self.connection, scaled(25), tiny)
        outcomes += batches.check(self.connection, scaled(50), small)
        self.assertReached(outcomes, UPSERT_ACTIONS | {"over max_rejects"})
        self.assertGreater(outcomes["set-based"], outcomes["batches"] / 20)

    def test_sparse_batches_equal_single_calls(self):
        outcomes = batches.check(self.connection, scaled(100), puzzles.cases)
        self.assertReached(outcomes, {"set-based", "23U01", "23505", "22004"})

    def test_tiny_batches_equal_single_calls(self):
        outcomes = batches.check(self.connection, scaled(60), batch_cases.TINY)
        self.assertGreater(outcomes["set-based"], outcomes["batches"] / 20)

    def test_small_batches_equal_single_calls(self):
        outcomes = batches.check(self.connection, scaled(100), batch_cases.SMALL)
        self.assertReached(outcomes, ACTIONS | REFUSALS | {"over max_rejects"})
        self.assertGreater(outcomes["set-based"], outcomes["batches"] / 10)

    def test_batches_of_several_chunks_equal_single_calls(self):
        for profile, tables in ((batch_cases.LONG, 2), (batch_cases.WIDE, 4)):
            outcomes = batches.check(self.connection, scaled(tables), profile)
            self.assertReached(outcomes, {"inserted", "updated", "set-based"})

    def test_a_rejected_row_does_not_find_a_row_that_a_later_one_inserts(self):
        self.connection.execute("""
            CREATE TABLE t (a int UNIQUE, b int UNIQUE, c int DEFAULT 0, gone int DEFAULT 1, v int);
            CREATE UNIQUE INDEX ON t (c) WHERE gone IS NULL;
            INSERT INTO t (a, b) VALUES (5, 5)""")
        self.assertEqual(self.rows("""
            SELECT action FROM upsert_rows('t', '[{"c": 0, "v": 1}, {"a": 1, "b": 1, "gone": null},
                                                  {"a": 5, "b": 6}]', '{*}', max_rejects => 1)"""),
                         [("rejected",), ("inserted",), ("updated",)])
