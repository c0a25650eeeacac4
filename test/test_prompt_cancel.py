"""A batch gives way to a cancel at once, even if each comparison of its keys takes long."""

from support import DatabaseTest
from test_library import build_library

CALL = "SELECT count(*) FROM upsert(NULL::t, 'stage'::regclass, '{k}')"

# A search of a B-tree page cannot be interrupted.
MOST_COMPARISONS_AFTER_A_CANCEL = 20


class PromptCancelTest(DatabaseTest):
    def test_keys_of_100_kb(self):
        library = build_library(self, "cancelling_order")
        self.connection.execute(f"""
            CREATE FUNCTION compare_and_count(text, text) RETURNS int
              AS '{library}' LANGUAGE c IMMUTABLE STRICT;
            CREATE FUNCTION cancel_at_comparison(bigint) RETURNS bigint AS '{library}' LANGUAGE c;
            CREATE OPERATOR <<< (FUNCTION = text_lt, LEFTARG = text, RIGHTARG = text);
            CREATE OPERATOR CLASS counted FOR TYPE text USING btree
              AS OPERATOR 1 <<<, OPERATOR 3 =, FUNCTION 1 compare_and_count(text, text);

            CREATE TABLE t (k text, v int);
            CREATE UNIQUE INDEX ON t (k counted);
            CREATE TABLE stage AS SELECT repeat('x', 100000) || md5(n::text) AS k, n AS v
            FROM generate_series(1, 60) AS n;
            INSERT INTO t SELECT k, 0 FROM stage WHERE v % 2 = 0;
            SELECT cancel_at_comparison(0)""")
        with self.connection.transaction(force_rollback=True):
            self.assertEqual(self.value(CALL), 60)
        total = self.value("SELECT cancel_at_comparison(0)")

        # From the sort, through the lookups, into the writes.
        for moment in range(1, total * 3 // 4, total // 10):
            with self.subTest(moment=moment):
                self.connection.execute("VACUUM FULL t")
                self.value("SELECT cancel_at_comparison(%s)", [moment])
                with self.assertSqlstate("57014"):
                    self.value(CALL)
                self.assertLessEqual(self.value("SELECT cancel_at_comparison(0)") - moment,
                                     MOST_COMPARISONS_AFTER_A_CANCEL)
