"""No state outlives an error, a cancel or a deadlock in a batch. Best run under a sanitizer."""

from concurrent.futures import ThreadPoolExecutor

from models import tripwires
from stress import interruptions
from stress.settings import IS_USUAL_RUN, scaled
from support import DatabaseTest, wait_until
from support.client import PATIENCE

CALL = """SELECT action FROM upsert_rows('u',
    '[{"k": 1, "code": "new"}, {"k": 7}, {"k": 8}, {"k": 9}, {"k": 1, "code": "x"}]', '{k}')"""


class InterruptionTest(DatabaseTest):
    def test_a_fault_at_every_step(self):
        layouts = tripwires.LAYOUTS + tripwires.UPSERT_LAYOUTS
        outcomes = interruptions.check(self.database, layouts, scaled(1), all_faults=False)
        wanted = {behaviour.name for layout in layouts for behaviour in layout.behaviours}
        wanted |= {"set-based", "row by row", "deadlock overcome", "40P01 overcome",
                   "23505 overcome", "23505 rejected", "23505 failed", "40001 failed",
                   "cancel failed"}
        if IS_USUAL_RUN:
            self.assertEqual(wanted - set(+outcomes), set())

    def test_the_victim_of_a_deadlock_in_a_repeated_key_runs_again(self):
        self.connection.execute("""
            CREATE TABLE u (k int PRIMARY KEY, code text UNIQUE, v int);
            INSERT INTO u VALUES (1, 'c1', 0)""")
        caller, other = self.database.connect(), self.database.connect()
        caller.execute(f"SET deadlock_timeout = '50ms'; SET statement_timeout = '{PATIENCE}s'")
        pid = caller.info.backend_pid
        with ThreadPoolExecutor() as pool, other:
            other.execute("SET deadlock_timeout = '1d'; BEGIN; INSERT INTO u VALUES (99, 'x', 0)")
            call = pool.submit(lambda: caller.execute(CALL).fetchall())
            wait_until(lambda: call.done() or self.value("SELECT pg_blocking_pids(%s)", [pid]))
            self.assertFalse(call.done())
            # The batch holds this row, so the update ends only once the batch has given way.
            other.execute("UPDATE u SET v = 5 WHERE k = 1; ROLLBACK")
            self.assertEqual([action for (action,) in call.result()],
                             ["updated", "inserted", "inserted", "inserted", "updated"])
        self.assertEqual(self.rows("SELECT * FROM u ORDER BY k"),
                         [(1, "x", 0), (7, None, None), (8, None, None), (9, None, None)])
