"""Batches that have the same rows in opposite orders both succeed."""

import json
from concurrent.futures import ThreadPoolExecutor
from random import Random

from support import DatabaseTest, wait_until
from support.client import PATIENCE

HALF = 17_000  # more than a chunk
CALL = "SELECT count(*) FROM upsert_from('t', %s, '{k}', order_by => 'line')"

# The server looks for a deadlock once in each wait, after deadlock_timeout.
HAS_LONG_WAITED = """
    SELECT EXISTS (SELECT FROM pg_locks WHERE pid = %s AND waitstart < now() - interval '0.3s')"""


class CrossingBatchTest(DatabaseTest):
    def start(self, pool, source):
        connection = self.database.connect()
        connection.execute(f"SET deadlock_timeout = '50ms'; SET statement_timeout = '{PATIENCE}s'")
        pid = connection.info.backend_pid
        call = pool.submit(lambda: connection.execute(CALL, [source]).fetchone()[0])
        wait_until(lambda: call.done() or self.value(HAS_LONG_WAITED, [pid]))
        return call

    def test_one_has_long_waited_for_a_finished_chunk_of_the_other(self):
        self.connection.execute(f"""
            CREATE TABLE t (k int PRIMARY KEY, v text);
            INSERT INTO t SELECT k, 'old' FROM generate_series(-{HALF}, {HALF}) AS k;
            CREATE VIEW up AS SELECT k AS line, k, text 'up' AS v FROM t;
            CREATE VIEW down AS SELECT -k AS line, k, text 'down' AS v FROM t
              WHERE abs(k) > 500""")
        gate = self.database.connect()
        with ThreadPoolExecutor() as pool, gate:
            gate.execute("BEGIN; SELECT FROM t WHERE k = 0 FOR UPDATE")
            up = self.start(pool, "up")
            down = self.start(pool, "down")
            gate.execute("ROLLBACK")
            self.assertEqual((up.result(), down.result()), (2 * HALF + 1, 2 * HALF - 1000))
        self.assertIn(self.rows("SELECT DISTINCT v FROM t WHERE abs(k) > 500"),
                      ([("up",)], [("down",)]))


class BatchBesideSyncTest(DatabaseTest):
    """A batch inserts and then updates, and a sync does it the other way round."""

    def awaited_lock(self, pid):
        query = "SELECT locktype FROM pg_locks WHERE pid = %s AND NOT granted"
        wait_until(lambda: self.rows(query, [pid]))
        return self.value(query, [pid])

    def cross(self, batch, new):
        """Returns the kind of lock for which the batch has waited."""
        sync, gate = self.database.connect(), self.database.connect()
        sync.execute(f"SET deadlock_timeout = '{PATIENCE}s'")
        pids = sync.info.backend_pid, batch.info.backend_pid
        rows = [json.dumps([{"k": k, "v": new} for k in keys]) for keys in ([1, 2, new], [1, new])]
        with ThreadPoolExecutor() as pool, gate:
            gate.execute("BEGIN; SELECT FROM t WHERE k = 2 FOR UPDATE")
            calls = [pool.submit(sync.execute, "SELECT upsert_sync(NULL::t, %s::jsonb, '{k}')",
                                 rows[:1])]
            self.awaited_lock(pids[0])
            calls.append(pool.submit(batch.execute, "SELECT upsert(NULL::t, %s::jsonb, '{k}')",
                                     rows[1:]))
            awaited = self.awaited_lock(pids[1])
            gate.execute("ROLLBACK")
            for call in calls:
                call.result()
        self.assertEqual(self.rows("TABLE t ORDER BY k"), [(1, new), (2, new), (new, new)])
        return awaited

    def test_after_one_deadlock_the_batches_of_a_session_wait_for_syncs(self):
        self.connection.execute(
            "CREATE TABLE t (k int PRIMARY KEY, v int); INSERT INTO t VALUES (1), (2)")
        batch = self.database.connect()
        batch.execute("SET deadlock_timeout = '50ms'")
        self.assertEqual(self.cross(batch, 3), "transactionid")
        batch.execute(f"SET deadlock_timeout = '{PATIENCE}s'")
        self.assertEqual(self.cross(batch, 4), "advisory")


class WriteOrderTest(DatabaseTest):
    """Batches wait for each other in one order only if they all sort alike, whatever their rows."""

    def check(self, column_type, values):
        self.connection.execute(f"""
            DROP TABLE IF EXISTS t;
            CREATE TABLE t (id serial, a {column_type}, b int, UNIQUE (a, b))""")
        rows = [{"a": a, "b": b} for a in values for b in (1, 2)]
        Random(1).shuffle(rows)
        self.rows("""SELECT upsert(NULL::t, %s::jsonb, '{"a,b"}')""", [json.dumps(rows)])
        self.assertEqual(self.rows("SELECT a, b FROM t ORDER BY id"),
                         [(a, b) for a in sorted(values) for b in (1, 2)])

    def test_integers(self):
        for column_type, bits in ("smallint", 15), ("int", 31), ("bigint", 63):
            self.check(column_type, [-2**bits, -256, -1, 0, 1, 255, 256, 2**bits - 1])

    def test_text(self):
        ends = ["", "a", "B", "ab", "aé", "b", "12345678", "123456789", "12345678!", "1234567z"]
        for column_type in "text", "varchar(40)":
            self.check(column_type, ends)
            self.check(column_type, ["https://example.com/" + end for end in ends])
