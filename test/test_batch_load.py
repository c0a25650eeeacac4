"""Overlapping shuffled batches of old and new rows."""

from stress import ledger, loads
from stress.settings import scaled
from support import Database, DatabaseTest


class BatchLoadTest(DatabaseTest):
    def test_eight_clients_see_no_error(self):
        loads.check(self.database, [ledger.batch] * 8, scaled(65), deadlock_timeout="1s")

    def test_eight_clients_that_change_keys_see_no_error(self):
        loads.check(self.database, [ledger.batch] * 8, scaled(20), slugs_per_key=2)

    def test_batches_too_large_to_queue_see_no_error(self):
        for slugs_per_key in (1, 2):
            with self.subTest(slugs_per_key=slugs_per_key), Database() as database:
                loads.check(database, [ledger.batch] * 8, scaled(10), slugs_per_key, batch_size=100)

    def test_batches_beside_single_calls_and_plain_writers_lose_nothing(self):
        outcomes = loads.check(self.database, loads.MIXED, scaled(60), slugs_per_key=2,
                               allowed={"40P01"})
        self.assertGreater(outcomes["committed"], outcomes["40P01"])
