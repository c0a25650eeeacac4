"""A long batch reports progress, waits only for its own rows, can be stopped, and stays small."""

import re
from concurrent.futures import ThreadPoolExecutor

from stress import memory
from stress.settings import scaled
from support import DatabaseTest, wait_until
from support.client import PATIENCE

ROWS = 40_000
CALL = "SELECT count(*) FROM upsert_from('t', 'stage', '{k}', order_by => 'k', max_rejects => -1)"


class LongBatchTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        # The check makes the batch outlast the progress interval on any machine.
        # It poses as immutable, or the batch would go row by row.
        self.connection.execute(f"""
            CREATE FUNCTION slow(k int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS
              'BEGIN IF k % 1000 = 0 THEN PERFORM pg_sleep(0.003); END IF; RETURN true; END';
            CREATE TABLE t (k int PRIMARY KEY CHECK (slow(k)), v text);
            CREATE TABLE stage AS SELECT k, 'new' AS v FROM generate_series(1, {ROWS}) AS k;
            INSERT INTO t VALUES (1, 'old'), ({ROWS}, 'old');
            SET statement_timeout = '{PATIENCE}s'""")
        self.notices = []
        self.connection.add_notice_handler(
            lambda notice: self.notices.append((notice.severity, notice.message_primary)))
        self.other = self.database.connect()

    def lock_last_row(self):
        self.other.execute(f"BEGIN; SELECT FROM t WHERE k = {ROWS} FOR UPDATE")

    def assertNothingWritten(self):
        self.assertEqual(self.rows("SELECT * FROM t ORDER BY k"), [(1, "old"), (ROWS, "old")])
        self.other.execute("ROLLBACK")
        self.assertEqual(self.value(CALL), ROWS)

    def assertReportsProgress(self):
        self.connection.execute("SET article_upsert.progress_interval = '1ms'")
        self.assertEqual(self.value(CALL), ROWS)
        self.assertEqual({severity for severity, _ in self.notices}, {"NOTICE"})
        done = [int(re.search(r"\d+", message)[0]) for _, message in self.notices]
        self.assertGreater(len(done), 1)
        self.assertEqual(done, sorted(set(done)))
        self.assertLessEqual(done[-1], ROWS)

    def test_progress_notices(self):
        self.assertReportsProgress()

    def test_progress_notices_row_by_row(self):
        self.connection.execute("CREATE TRIGGER same BEFORE UPDATE ON t FOR EACH ROW"
                                " EXECUTE FUNCTION suppress_redundant_updates_trigger()")
        self.assertReportsProgress()

    def test_no_notice_when_off_or_before_the_interval(self):
        for interval in ("0", "1d"):
            self.connection.execute(f"SET article_upsert.progress_interval = '{interval}'")
            self.assertEqual(self.value(CALL), ROWS)
        self.assertEqual(self.notices, [])

    def test_cancel_while_working(self):
        self.connection.execute(f"""
            CREATE OR REPLACE FUNCTION slow(k int) RETURNS boolean IMMUTABLE LANGUAGE sql AS
              'SELECT k <> {ROWS // 2} OR current_setting(''test.cancel'') = ''off''
                 OR pg_cancel_backend(pg_backend_pid())';
            SET test.cancel = on""")
        with self.assertSqlstate("57014"):
            self.value(CALL)
        self.connection.execute("SET test.cancel = off")
        self.assertNothingWritten()

    def test_cancel_while_waiting(self):
        self.lock_last_row()
        pid = self.connection.info.backend_pid
        with ThreadPoolExecutor() as pool:
            call = pool.submit(self.value, CALL)
            wait_until(lambda: call.done() or self.other.execute(
                "SELECT pg_blocking_pids(%s)", [pid]).fetchone()[0])
            self.connection.cancel()
            with self.assertSqlstate("57014"):
                call.result()
        self.assertNothingWritten()

    def test_timeouts_are_not_rejects(self):
        self.lock_last_row()
        for setting, sqlstate in (("statement_timeout", "57014"), ("lock_timeout", "55P03")):
            with self.assertSqlstate(sqlstate):
                self.connection.execute(f"SET LOCAL {setting} = '20ms'; {CALL}")
        self.assertNothingWritten()

    def test_unchanged_rows_of_every_chunk_are_locked(self):
        self.value(CALL)
        with self.connection.transaction():
            self.assertEqual(self.value(f"{CALL} WHERE action = 'unchanged'"), ROWS)
            free = self.other.execute("SELECT k FROM t FOR UPDATE SKIP LOCKED").fetchall()
        self.assertEqual(free, [])

    def test_no_wait_for_an_open_batch_on_other_rows(self):
        self.other.execute("""BEGIN; SELECT upsert_rows('t', '[{"k": -1}, {"k": -2}]', '{k}')""")
        self.connection.execute("SET lock_timeout = '1ms'")
        self.assertEqual(self.value(CALL), ROWS)


class MemoryTest(DatabaseTest):
    def test_a_million_rows_from_a_table_take_under_128_megabytes(self):
        memory.peak_over_a_table(self.connection, scaled(1_000_000))
