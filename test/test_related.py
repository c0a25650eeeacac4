"""`children` and `lookup` against calls made one by one, under load, and with large inputs."""

import json

from stress import families, memory, order_loads, order_sizes
from stress.settings import IS_USUAL_RUN, scaled
from support import DatabaseTest

SITUATIONS = {
    "upsert", "upsert_sync", "records", "three levels", "composite foreign key", "partitions",
    "policy", "global key", "repeated parent", "failed as a whole", "deleted with its parent",
    "keyed by pos", "keyed by label_id", "label found", "label made", "label missed",
    "as", "via", "position", "duplicates", "max_deletes", "soft_delete",
    "only children changed", "touch for children", "revision for children",
    "path of 0", "path of 1", "path of 2",
    "22004", "22P02", "23503", "23505", "23514", "23U03", "23U04", "P0001",
    *(f"{kind} trigger" for kind in ("audit", "veto", "keeper", "total")),
    *(f"child {action}" for action in ("inserted", "updated", "deleted", "stale", "skipped")),
    *(f"spared, {reason}" for reason in (
        "missing field", "null field", "stale", "skipped", "rejected", "soft delete"))}


class FamilyTest(DatabaseTest):
    def test_one_call_equals_calls_made_one_by_one(self):
        situations = families.check(self.connection, trees=scaled(50))
        if IS_USUAL_RUN:
            self.assertEqual(SITUATIONS - set(situations), set())


class TemporalKeyTest(DatabaseTest):
    def test_a_foreign_key_with_a_period_is_no_relation(self):
        """Its rows need only overlap, so equal values would not find a parent's children."""
        if self.connection.info.server_version < 180000:
            self.skipTest("this server has no PERIOD")
        self.connection.execute("""
            CREATE EXTENSION btree_gist;
            CREATE TABLE plans (name text UNIQUE, id int, during daterange,
                                PRIMARY KEY (id, during WITHOUT OVERLAPS));
            CREATE TABLE prices (code text UNIQUE, id int, during daterange,
                                 FOREIGN KEY (id, PERIOD during) REFERENCES plans)""")
        for table, key, options in [
                ("plans", "name", {"children": {"list": {"table": "prices", "keys": "code"}}}),
                ("prices", "code", {"lookup": {"id": {"by": {"name": "plan"}}}})]:
            with self.subTest(table), self.assertSqlstate("42830"):
                self.rows(f"SELECT upsert(NULL::{table}, '[]', %s, %s)",
                          [[key], json.dumps(options)])


class WholeOrderTest(DatabaseTest):
    def test_racing_saves_all_succeed_and_leave_no_mixture(self):
        order_loads.racing_saves(self.database, scaled(25))

    def test_syncs_among_them_leave_no_mixture(self):
        outcomes = order_loads.racing_saves(self.database, scaled(15), with_syncs=True)
        self.assertGreater(outcomes["syncs"], outcomes["40P01"])

    def test_a_cancel_at_any_write_ends_the_call(self):
        for function in ("upsert", "upsert_sync"):
            with self.subTest(function):
                outcomes = order_loads.interrupted_saves(self.connection, function, "cancel")
                self.assertGreater(outcomes["cancelled"], 30)

    def test_an_error_at_any_write_leaves_each_order_whole(self):
        for function in ("upsert", "upsert_sync"):
            with self.subTest(function):
                outcomes = order_loads.interrupted_saves(self.connection, function, "error")
                self.assertGreater(outcomes.total(), 30)


class ManyChildrenTest(DatabaseTest):
    def test_more_than_a_chunk(self):
        for name, job in order_sizes.JOBS.items():
            with self.subTest(name):
                order_sizes.check(self.database, job, scaled(3000) * 10)

    def test_statements_do_not_grow_with_the_parents(self):
        for name in ("many parents", "many parents in a sync"):
            with self.subTest(name):
                few, many = (order_sizes.statements(self.database, order_sizes.JOBS[name], size)
                             for size in (100, 1000))
                # Sets start small and double, so ten times the parents may take a few more.
                self.assertLess(many, 2 * few)


class MemoryTest(DatabaseTest):
    def test_it_is_flat_over_calls(self):
        memory.growth_over_calls(self.connection, scaled(10_000), memory.RELATED_TURN)

    def test_it_is_flat_over_failing_calls(self):
        memory.growth_over_failures(self.connection, scaled(5000), memory.FAILING_RELATED)
