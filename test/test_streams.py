"""With a version and soft deletes, the order and number of deliveries do not matter."""

from stress import streams
from stress.settings import scaled
from support import DatabaseTest


class StreamTest(DatabaseTest):
    def test_a_shuffled_and_redelivered_stream_ends_like_one_in_order(self):
        outcomes = streams.check(self.database, scaled(12), events=500)
        self.assertLessEqual({"inserted", "updated", "deleted", "stale"}, set(outcomes))
