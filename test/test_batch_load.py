"""Overlapping shuffled batches of old and new rows."""

import json
from functools import partial
from random import Random

from stress import ledger, loads
from stress.settings import scaled
from support import Database, DatabaseTest, wait_until
from support.client import PATIENCE, together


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


class RealTableLoadTest(DatabaseTest):
    """Overlapping batches need neither a deadlock nor a statement a row to get through."""

    CLIENTS = 6
    BATCHES_EACH = 8
    CALL = "SELECT count(*) FROM upsert(NULL::t, {data}, '{{k}}')"

    def setUp(self):
        super().setUp()
        # The pause lets other batches in between one's inserts and its updates.
        self.connection.execute("""
            CREATE TABLE t (k int PRIMARY KEY, v int, at timestamptz);
            CREATE FUNCTION pause(v int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
              AS 'BEGIN IF v % 20 = 0 THEN PERFORM pg_sleep(0.001); END IF; RETURN true; END';
            ALTER TABLE t ADD CHECK (pause(v))""")

    def run_batches(self, size, keys, statement):
        """Each input changes its row. Returns how many deadlocks the server has broken."""
        def client(number):
            random = Random(number)
            with self.database.connect(application_name="loader") as connection:
                connection.execute(f"SET statement_timeout = '{PATIENCE}s'")
                for batch in range(self.BATCHES_EACH):
                    first = (number * self.BATCHES_EACH + batch) * size
                    rows = [{"k": k, "v": first + n}
                            for n, k in enumerate(random.sample(keys(batch), size))]
                    connection.execute(statement(f"'{json.dumps(rows)}'::jsonb"))

        together([partial(client, number) for number in range(self.CLIENTS)])
        wait_until(lambda: not self.rows(
            "SELECT FROM pg_stat_activity WHERE application_name = 'loader'"))
        return self.value(
            "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()")

    def test_batches_that_are_staged_in_temporary_tables(self):
        def staged(data):
            return f"""
                CREATE TEMPORARY TABLE stage ON COMMIT DROP AS
                SELECT k, v FROM jsonb_populate_recordset(NULL::t, {data});
                {self.CALL.format(data="'stage'::regclass")}"""

        # This makes batches write in input order, so only their queue keeps them apart.
        self.connection.execute("ALTER TABLE t ADD parent int REFERENCES t")
        self.assertEqual(self.run_batches(20, lambda n: range(30 * n, 30 * n + 60), staged), 0)

        # Batches that are too large to queue may deadlock, and then run again unseen.
        self.connection.execute(f"""
            TRUNCATE t; ALTER DATABASE {self.database.name} SET deadlock_timeout = '20ms'""")
        self.run_batches(120, lambda n: range(150 * n, 150 * n + 300), staged)

    def test_a_batch_that_loses_many_races_stays_one_set(self):
        """Each key that it is about to insert is taken by a transaction that then commits."""
        self.connection.execute("""
            CREATE SEQUENCE inserted;
            CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql
              AS $$BEGIN PERFORM nextval('inserted'); RETURN NULL; END$$;
            CREATE TRIGGER tally AFTER INSERT ON t EXECUTE FUNCTION tally()""")
        winners = [self.database.connect() for _ in range(20)]
        for k, winner in enumerate(winners):
            winner.execute(f"BEGIN; INSERT INTO t VALUES ({k}, 1)")

        batch = self.database.connect()
        pid, rows = batch.info.backend_pid, json.dumps([{"k": k, "v": 2} for k in range(100)])

        def commit_in_turn():
            for winner in winners:
                wait_until(lambda: self.value("SELECT %s = ANY (pg_blocking_pids(%s))",
                                              [winner.info.backend_pid, pid]))
                winner.execute("COMMIT")

        together([commit_in_turn, partial(batch.execute, self.CALL.format(data=f"'{rows}'"))])
        self.assertEqual(self.rows("SELECT v, count(*) FROM t GROUP BY v"), [(2, 100)])
        self.assertEqual(self.value("SELECT last_value FROM inserted"), len(winners) + 1)

    def test_batches_on_a_table_with_triggers(self):
        self.connection.execute("""
            INSERT INTO t SELECT generate_series(0, 299);
            CREATE TABLE audit (v int);
            CREATE SEQUENCE statements;
            CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql
              AS 'BEGIN NEW.at := now(); RETURN NEW; END';
            CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
              AS 'BEGIN INSERT INTO audit VALUES (NEW.v); RETURN NULL; END';
            CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql
              AS $$BEGIN PERFORM nextval('statements'); RETURN NULL; END$$;
            CREATE TRIGGER stamp BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION stamp();
            CREATE TRIGGER audit AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION audit();
            CREATE TRIGGER tally BEFORE UPDATE ON t EXECUTE FUNCTION tally()""")
        deadlocks = self.run_batches(100, lambda _: range(300),
                                     lambda data: self.CALL.format(data=data))

        batches = self.CLIENTS * self.BATCHES_EACH
        self.assertEqual(deadlocks, 0)
        self.assertLessEqual(self.value("SELECT last_value FROM statements"), 4 * batches)
        self.assertEqual(self.rows("SELECT count(*), count(DISTINCT v) FROM audit"),
                         [(100 * batches, 100 * batches)])
