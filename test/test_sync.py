"""upsert_sync against its model, under load, with large inputs and on a standby."""

import unittest
from collections import Counter
from dataclasses import replace

import psycopg

from models.sync_routes import MEDDLERS, ROUTES
from models.sync_tables import WITH_OTHER_WRITERS
from stress import sync_loads, sync_sizes, sync_states
from stress.settings import IS_USUAL_RUN, scaled
from support import DatabaseTest, Server

SITUATIONS = {
    "inserted", "updated", "unchanged", "deleted", "stale", "skipped", "unmatched", "revived",
    "23U01", "23U03", "23505", "23503", "23514", "22P02", "P0001",
    "conflict settled", "key generated", "unless", "formats", "an unreadable key, and no row",
    "matched by a later key", "earlier duplicate", "no readable key", "too many rejects",
    "empty input", "limit as a number", "limit as a share", "cancelled", "predicted",
    "chain", "chain broken", "cycle refused", "cycle parked", "cycle deferred",
    "value of a deleted row reused", "child of a new parent", "child of a lost parent",
    "delete refused", "vetoed", "partitions", "policy",
    *(f"spared, {reason}" for reason in (
        "rejected", "stale", "skipped", "skip_nulls", "unknown_fields", "hidden",
        "outside the scope", "not within"))}
OTHER_WRITES = {
    *(f"foreign key, {route}: {end}" for route in ROUTES for end in ("23503", "succeeded")),
    *(name if meddler.is_harmless else f"{name}: 27000" for name, meddler in MEDDLERS.items())}


class SyncModelTest(DatabaseTest):
    def test_syncs_do_what_the_model_does(self):
        situations = sync_states.check(self.connection, tables=scaled(70))
        if IS_USUAL_RUN:
            self.assertEqual(SITUATIONS - set(situations), set())
            self.assertGreater(situations["modelled"], situations["cases"] * 0.8)

    def test_no_foreign_key_or_trigger_makes_a_sync_lose_a_row(self):
        situations = Counter()
        for kind in WITH_OTHER_WRITERS:
            with self.subTest(kind):
                situations += sync_states.check(self.connection, scaled(2), kind)
        if IS_USUAL_RUN:
            self.assertEqual(OTHER_WRITES - set(situations), set())


class SyncLoadTest(DatabaseTest):
    def test_racing_syncs_leave_no_mixture(self):
        for within in (False, True):
            sync_loads.racing_syncs(self.database, scaled(30), within)

    def test_beside_other_writers(self):
        for within in (False, True):
            outcomes = sync_loads.syncs_and_writers(self.database, scaled(80), within)
            self.assertGreater(outcomes["syncs"], outcomes["40P01"])


class LargeSyncTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.notices = []
        self.connection.add_notice_handler(lambda notice: self.notices.append(notice.severity))

    def test_inputs_that_spill_to_disk(self):
        for name, job in sync_sizes.JOBS.items():
            with self.subTest(name):
                wide = replace(job, name=f"concat({job.name}, repeat('x', 1700))")
                cost = sync_sizes.check(self.database, wide, 3000, work_mem="64kB")
                # Only the division into buckets makes so many files.
                self.assertGreater(cost.temporary_files, 32)

    def test_progress_notices(self):
        for name, interval, is_told in (("1% differs", "1ms", True), ("one chain", "1ms", True),
                                        ("1% differs", "0", False), ("1% differs", "1d", False)):
            with self.subTest(name, interval=interval):
                call = sync_sizes.prepare(self.connection, sync_sizes.JOBS[name], 10_000)
                self.connection.execute(f"SET article_upsert.progress_interval = '{interval}'")
                self.notices.clear()
                self.value(call)
                self.assertEqual(set(self.notices), {"NOTICE"} if is_told else set())

    def test_a_timeout_at_any_point_writes_nothing(self):
        sync_sizes.cancel_delay(self.database, sync_sizes.JOBS["one cycle"], 2000, steps=10)


class StandbyTest(unittest.TestCase):
    def test_a_standby_gives_a_dry_run_and_refuses_the_real_one(self):
        primary = self.enterContext(Server())
        database = primary.database()
        writer = self.enterContext(database.connect())
        writer.execute("""CREATE TABLE t (id serial PRIMARY KEY, code text UNIQUE, v int);
                          INSERT INTO t (code) VALUES ('A'), ('B')""")
        standby = self.enterContext(Server(standby_of=primary))
        reader = self.enterContext(standby.connect(dbname=database.name))
        call = """SELECT action, (new).code, (old).code
                  FROM upsert_sync(NULL::t, '[{"code": "A", "v": 1}, {"code": "C"}]', '{code}',
                                   jsonb_build_object('dry_run', %s))"""
        expected = [("updated", "A", "A"), ("inserted", "C", None), ("deleted", None, "B")]

        self.assertEqual(reader.execute(call, [True]).fetchall(), expected)
        with self.assertRaises(psycopg.errors.ReadOnlySqlTransaction):
            reader.execute(call, [False])
        self.assertEqual(writer.execute(call, [False]).fetchall(), expected)
