"""Concurrent calls on a few keys always have a serial order."""

from models import operations, shapes
from stress import counters, history
from stress.settings import scaled
from support import IS_PORTABLE, DatabaseTest


class HistoryTest(DatabaseTest):
    def check(self, mix, calls, **options):
        outcomes = history.check(self.database.connect, mix, scaled(calls), **options)
        self.assertGreater(outcomes["calls"], outcomes["40001"] + outcomes["40P01"])
        return outcomes

    def test_fourteen_callers_and_two_deleters(self):
        mix = history.Mix([[operations.upsert_article]] * 14 + [[operations.delete_article]] * 2)
        self.check(mix, 5000, wanted={"inserted", "updated", "23U01"})

    def test_racing_saves_lose_no_key_with_or_without_a_unique_index(self):
        mix = history.Mix([[operations.merge_config_key] * 3 + [operations.delete_setting]] * 8,
                          keys=2, table="school_configs")
        for unique in (True,) if IS_PORTABLE else (True, False):
            with self.subTest(unique=unique):
                self.check(mix, 1500, shape=shapes.Shape(shapes.tables(unique=unique)))

    def test_each_mix_at_each_isolation_level(self):
        for name, mix in history.MIXES.items():
            for isolation in history.ISOLATION_LEVELS:
                with self.subTest(name, isolation=isolation):
                    self.check(mix, 1200 // mix.batch_sizes[0], isolation=isolation)

    def test_batches_that_lock_as_they_look_up(self):
        outcomes = self.check(history.FAMILIAR_BATCHES, 300)
        self.assertGreater(outcomes["unchanged"], outcomes["updated"])

    def test_no_increment_is_lost(self):
        self.check(counters.COUNTS, 1500, wanted={"inserted", "updated", "deleted", "unmatched"})

    def test_each_revision_has_one_winner(self):
        self.check(counters.EDITS, 1500, wanted={"updated", "deleted", "stale"})

    def test_each_mix_of_upserts_at_each_isolation_level(self):
        for name, mix in counters.MIXES.items():
            for isolation in history.ISOLATION_LEVELS:
                with self.subTest(name, isolation=isolation):
                    self.check(mix, 400 // mix.batch_sizes[0], isolation=isolation)

    def test_upserts_on_other_tables(self):
        for name, shape in shapes.OTHERS.items():
            for mix in (counters.SINGLES, counters.BATCHES):
                with self.subTest(name):
                    self.check(mix, 150, shape=shape)

    def test_other_tables(self):
        for name, shape in shapes.OTHERS.items():
            for mix in (history.SINGLES, history.BATCHES, history.SAVES):
                with self.subTest(name):
                    self.check(mix, 300, shape=shape)
