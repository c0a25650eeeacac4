"""A large column that is neither given nor in `returning` stays on disk."""

import itertools
import json

from support import DatabaseTest

ROWS = 40

# Pages of the TOAST tables and of their indexes.
TOAST_READS = """
    SELECT coalesce(sum(pg_stat_get_xact_blocks_fetched(oid)), 0) FROM pg_class
    WHERE relnamespace = 'pg_toast'::regnamespace
      AND relname ~ ANY (SELECT '_' || oid || '(_index)?$' FROM pg_class
                         WHERE relname IN ('pages', 'pages_0', 'pages_1'))"""

COLUMNS = """k int PRIMARY KEY, title text, hits int, tags text[], revision int, lsn int,
             gone boolean, body text, attachments jsonb"""
PLAIN = f"CREATE TABLE pages ({COLUMNS});"
TRIGGER = """
    CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN NEW.title := upper(NEW.title); RETURN NEW; END';
    CREATE TRIGGER fire {} INSERT OR UPDATE ON pages FOR EACH ROW EXECUTE FUNCTION fire();"""
TABLES = {
    "plain": PLAIN,
    "second key": PLAIN + "ALTER TABLE pages ADD UNIQUE (title);",
    "generated column": PLAIN + "ALTER TABLE pages ADD n int GENERATED ALWAYS AS (hits) STORED;",
    "BEFORE trigger": PLAIN + TRIGGER.format("BEFORE"),
    "AFTER trigger": PLAIN + TRIGGER.format("AFTER"),
    "row by row": PLAIN + "ALTER TABLE pages ADD UNIQUE (k, title) DEFERRABLE;",
    "partitioned": f"""
        CREATE TABLE pages ({COLUMNS}) PARTITION BY HASH (k);
        CREATE TABLE pages_0 PARTITION OF pages FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE pages_1 PARTITION OF pages FOR VALUES WITH (MODULUS 2, REMAINDER 1);"""}

# Actions, fields and options. There is no plain delete, which has to visit the values to free them.
CALLS = [
    ("updated", {"hits": 2}, {}),
    ("updated", {"hits": 2}, {"lock_unchanged": False}),
    ("updated", {"hits": 2, "tags": ["b"], "revision": 1},
     {"columns": {"hits": "add", "tags": "union", "revision": "revision"}}),
    ("updated", {"hits": 2}, {"columns": {"body": "set_once", "attachments": "merge"}}),
    ("updated", {"hits": 2, "body": "x"}, {"columns": {"body": "ignore"}}),
    ("unchanged", {"hits": 1}, {}),
    ("unchanged", {"hits": 2}, {"columns": {"*": "fill"}, "lock_unchanged": False}),
    ("stale", {"lsn": 0}, {"version": "lsn"}),
    ("skipped", {"hits": 2}, {"only_if": {"gone": True}}),
    ("rejected", {"hits": 2}, {"columns": {"hits": "set_once"}, "max_rejects": -1}),
    ("deleted", {"op": "d"}, {"delete_when": {"op": "d"}, "soft_delete": "gone"})]


class LargeValueTest(DatabaseTest):
    def create(self, table):
        self.connection.execute(f"""
            DROP TABLE IF EXISTS pages; DROP FUNCTION IF EXISTS fire; {table}
            ALTER TABLE pages ALTER body SET STORAGE EXTERNAL,
                              ALTER attachments SET STORAGE EXTERNAL;
            INSERT INTO pages (k, title, hits, tags, revision, lsn, body, attachments)
            SELECT k, k, 1, '{{a}}', 1, 1, repeat('x', 20000),
                   jsonb_build_object('a', repeat('y', 20000))
            FROM generate_series(1, {ROWS}) AS k""")

    def call(self, keys, fields, options):
        """Returns the actions, and the number of pages that it read of the large values."""
        data = json.dumps([{"k": k} | fields for k in keys])
        with self.connection.transaction(force_rollback=True):
            before = self.value(TOAST_READS)
            results = self.rows("SELECT * FROM upsert(NULL::pages, %s::jsonb, '{k}', %s)",
                                [data, json.dumps(options)])
            return {action for _, action, *_ in results}, self.value(TOAST_READS) - before

    def test_only_a_column_that_is_given_or_returned_is_read(self):
        for name, table in TABLES.items():
            self.create(table)
            for keys, (action, fields, options) in itertools.product(
                    ([1], range(1, ROWS + 1)), CALLS):
                with self.subTest(name, rows=len(keys), fields=fields, options=options):
                    self.assertEqual(self.call(keys, fields, options | {"returning": "hits"}),
                                     ({action}, 0))
            with self.subTest(name):
                self.assertGreater(self.call([1], {"hits": 2}, {"returning": "body"})[1], 0)

    def test_a_repeated_key_does_not_read_it_either(self):
        for name, table in TABLES.items():
            self.create(table)
            with self.subTest(name):
                self.assertEqual(self.call([*range(1, ROWS + 1)] * 3, {"hits": 1},
                                           {"columns": {"hits": "add"}, "returning": []}),
                                 ({"updated"}, 0))
