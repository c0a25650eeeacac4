"""The extension's writes are ordinary writes, so both kinds of replication carry them."""

import unittest

import psycopg

from support import PSQL, Server, wait_until
from support.main_job import assert_main_job, load_example_schema

CALLS = (
    "SELECT upsert_article_either_key('feed-303', 'amber-notes', 'Amber')",
    "SELECT upsert_article_either_key('feed-303', 'amber-revised', 'Amber')",
    "SELECT merge_config_key('district', 'display_settings', 'signageDesign', '1')",
    "SELECT merge_config_key('district', 'display_settings', 'theme', '2')",
    """SELECT upsert_row('articles', '{"slug": "amber-revised", "title": "Gold"}', '{slug}')""",
    """SELECT FROM upsert_rows('articles', (
           SELECT jsonb_agg(jsonb_build_object('external_key', 'e' || n % 3000,
                                               'slug', 's' || n % 3000, 'title', 't' || n))
           FROM generate_series(1, 4000) n), '{external_key,slug}')""",
    "SELECT FROM upsert_from('articles', 'stage', '{external_key,slug}', max_rejects => 1)",
    """SELECT FROM upsert(NULL::articles, '[{"slug": "s1500", "title": "Silver"},
                                            {"slug": "s1501", "op": "d"}]', '{slug}',
                          '{"delete_when": {"op": "d"}}')""",
    "SELECT FROM upsert_sync(NULL::articles, 'feed'::regclass, '{external_key}')",
)
SOURCES = """
    -- This keeps the other rows, drops 9, adds one and passes a slug on to it.
    CREATE VIEW feed AS
    SELECT external_key, replace(slug, 's2999', 'last') AS slug, title FROM articles
    WHERE external_key !~ '^e299[0-8]'
    UNION ALL VALUES ('heir', 's2999', 'Heir');
    -- This renames half of the rows, and ends with a conflict.
    CREATE VIEW stage AS
    SELECT 'e' || n AS external_key, 'renamed' || n AS slug FROM generate_series(0, 1499) n
    UNION ALL VALUES ('feed-101', 'green-notes')"""


def contents(connection):
    return [connection.execute(f"SELECT * FROM {table} ORDER BY id").fetchall()
            for table in ("articles", "school_configs")]


class ReplicaTest(unittest.TestCase):
    def setUp(self):
        self.primary = self.enterContext(Server({"wal_level": "logical"}))
        self.database = self.primary.database()
        load_example_schema(self.database)
        self.writer = self.enterContext(self.database.connect())
        self.writer.execute(SOURCES)

    def write_and_replicate(self):
        for call in CALLS:
            self.writer.execute(call)
        written = contents(self.writer)
        self.assertEqual([len(rows) for rows in written], [2994, 2])
        [(position,)] = self.writer.execute("SELECT pg_current_wal_lsn()")
        wait_until(lambda: self.writer.execute(
            "SELECT FROM pg_stat_replication WHERE replay_lsn >= %s", [position]).rowcount)
        return written

    def test_a_logical_subscriber_needs_no_extension(self):
        copy = self.enterContext(Server()).database(extension=False)
        copy.run(*PSQL, input=self.database.run(
            "pg_dump", "--schema-only", "--table=articles", "--table=school_configs"))
        reader = self.enterContext(copy.connect())
        self.writer.execute("CREATE PUBLICATION everything FOR ALL TABLES")
        source = self.primary.conninfo(self.database.name)
        reader.execute(f"CREATE SUBSCRIPTION copy CONNECTION '{source}' PUBLICATION everything")
        # Only after the first copy do changes arrive one by one.
        wait_until(lambda: reader.execute(
            "SELECT FROM pg_subscription_rel WHERE srsubstate = 'r'").rowcount == 2)

        written = self.write_and_replicate()

        self.assertEqual(contents(reader), written)
        self.assertEqual(reader.execute("SELECT extname FROM pg_extension").fetchall(),
                         [("plpgsql",)])

    def test_a_standby_refuses_calls_until_it_is_promoted(self):
        standby = self.enterContext(Server(standby_of=self.primary))
        reader = self.enterContext(standby.connect(dbname=self.database.name))
        written = self.write_and_replicate()

        unchanged = "SELECT upsert_article_either_key('feed-101', 'blue-notes', 'Blue notes')"
        for locking in ("row", "table"):
            reader.execute(f"SET article_upsert.locking = '{locking}'")
            for call in (*CALLS, unchanged):
                with self.subTest(locking=locking, call=call):
                    with self.assertRaises(psycopg.errors.ReadOnlySqlTransaction):
                        reader.execute(call)
        reader.execute("RESET article_upsert.locking")

        self.primary.stop("immediate")
        standby.pg_ctl("promote")

        self.assertEqual(contents(reader), written)
        reader.execute("DELETE FROM articles WHERE id > 2")
        assert_main_job(self, reader)
