"""Ten times the rows mean about ten times the reading, whatever the indexes, policies and options.

The server counts the rows and index entries that a call reads, so no clock is involved.
"""

import itertools
import json
from typing import NamedTuple

from support import DatabaseTest

SMALL = 300
MAX_GROWTH = 15

ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class
    WHERE relnamespace = 'grown'::regnamespace"""


class Table(NamedTuple):
    """Its key is `k`, and `half` and `lot` group its rows."""

    indexes: str
    key_type: str = "text"
    keys: str = "{k}"
    locking: str = "row"
    partitions: int = 0


TABLES = {
    "a plain key": Table("ALTER TABLE t ADD UNIQUE (k); CREATE INDEX ON t (half, lot)"),
    "an index on the first of two columns": Table(
        "ALTER TABLE t ADD UNIQUE (k); CREATE INDEX ON t (half)"),
    "an index in another collation": Table(
        'ALTER TABLE t ADD UNIQUE (k); CREATE INDEX ON t (half COLLATE "POSIX")'),
    "an expression": Table("CREATE UNIQUE INDEX ON t (lower(k))"),
    "citext": Table("ALTER TABLE t ADD UNIQUE (k)", key_type="citext"),
    "partitions": Table("ALTER TABLE t ADD UNIQUE (k)", key_type="citext", partitions=2),
    "no index": Table("", locking="table"),
    "two keys without an index": Table("", keys='{k,"half,n"}', locking="table"),
    "an index on a part of the key": Table("CREATE INDEX ON t (half)", keys='{"half,k"}',
                                           locking="table"),
}

POLICY = """ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON t USING (n >= 0);
            GRANT ALL ON SCHEMA grown TO PUBLIC; GRANT ALL ON t, stage TO PUBLIC;
            SET LOCAL ROLE pg_monitor"""

CALLS = [("upsert", {}), ("upsert", {"max_rejects": 1}), ("upsert_sync", {"max_rejects": 1}),
         ("upsert_sync", {"delete": False}), ("upsert_sync", {"within": ["half", "lot"]})]


class GrowthTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.connection.execute("""CREATE EXTENSION citext; CREATE SCHEMA grown;
                                   SET search_path = grown, public; SET jit = off""")

    def rows_read(self, size, table, policy, function, options):
        """Of the inputs, a third are new, a third change their row, and one may be refused."""
        columns = "'Key ' || n AS k, (n % 2)::text AS half, n / 4 AS lot, n"
        refused = "AND n <> 1" if "max_rejects" in options else ""
        partitions = "".join(f"""CREATE TABLE t{n} PARTITION OF t
                                 FOR VALUES WITH (MODULUS {table.partitions}, REMAINDER {n});"""
                             for n in range(table.partitions))
        with self.connection.transaction(force_rollback=True):
            self.connection.execute(f"""
                CREATE TABLE t (k {table.key_type}, half text, lot int, n int, v int NOT NULL)
                {'PARTITION BY HASH (k)' if partitions else ''}; {partitions}
                INSERT INTO t SELECT {columns}, 0 FROM generate_series(0, {size}) AS n
                WHERE n % 3 <> 2;
                {table.indexes}; ANALYZE t;
                CREATE TABLE stage AS SELECT {columns}, CASE WHEN true {refused} THEN n % 3 END AS v
                FROM generate_series(0, {size}) AS n ORDER BY md5(n::text);
                SET LOCAL article_upsert.locking = '{table.locking}'; {policy}""")
            before = self.value(ROWS_READ)
            actions = dict(self.rows(
                f"""SELECT action, count(*) FROM {function}(NULL::t, 'stage'::regclass, %s, %s)
                    GROUP BY 1""", [table.keys, json.dumps({"results": "all", **options})]))
            read = self.value(ROWS_READ) - before

            expected = dict(self.rows("""
                SELECT coalesce((ARRAY['unchanged', 'updated', 'inserted'])[v + 1], 'rejected'),
                       count(*) FROM stage GROUP BY 1"""))
            self.assertEqual(actions, expected)
            self.assertEqual(self.rows("""SELECT k, v FROM stage WHERE v IS NOT NULL
                                          EXCEPT ALL SELECT k::text, v FROM t"""), [])
        return read

    def test_every_shape(self):
        for name, policy, call in itertools.product(TABLES, ["", POLICY], CALLS):
            with self.subTest(name, policy=bool(policy), call=call):
                small, large = (self.rows_read(size, TABLES[name], policy, *call)
                                for size in (SMALL, 10 * SMALL))
                self.assertGreater(small, SMALL / 2)
                self.assertLess(large, MAX_GROWTH * small)

    def test_rejected_deletes_along_a_chain(self):
        def rows_read(size):
            with self.connection.transaction(force_rollback=True):
                self.connection.execute(f"""
                    CREATE TABLE t (k int PRIMARY KEY, parent int REFERENCES t ON DELETE CASCADE);
                    CREATE INDEX ON t (parent); SET LOCAL enable_seqscan = off;
                    INSERT INTO t SELECT n, nullif(n - 1, -1) FROM generate_series(0, {size}) n""")
                before = self.value(ROWS_READ)
                self.assertEqual(self.rows(f"""
                    SELECT action, count(*)
                    FROM upsert_sync(NULL::t, '[{{"k": {size}}}]', '{{k}}',
                                     '{{"max_rejects": -1, "max_deletes": -1}}') GROUP BY 1"""),
                                 [("rejected", size)])
                return self.value(ROWS_READ) - before

        self.assertLess(rows_read(300), MAX_GROWTH * rows_read(30))
