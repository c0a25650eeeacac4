"""The extension as a database object: who creates it where, dropping it, dump and restore."""

import tempfile
import unittest

from support import PSQL, Database, DatabaseTest, Server
from support.main_job import assert_main_job, load_example_schema

MEMBERS = """
    FROM pg_depend
    WHERE deptype = 'e'
      AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'article_upsert')"""


class ExtensionTest(DatabaseTest):
    def test_every_function_and_the_result_type_have_a_comment(self):
        comments = dict(self.rows(f"""
            SELECT (pg_identify_object(classid, objid, 0)).identity,
                   obj_description(objid, classid::regclass::name)
            {MEMBERS} AND pg_describe_object(classid, objid, 0) !~ '\\[\\]$'"""))
        self.assertLess({"public.upsert_result", "public.upsert_row"},
                        {name.partition("(")[0] for name in comments})
        self.assertEqual([name for name, comment in comments.items() if not comment], [])

    def test_works_in_any_schema_and_after_moving(self):
        load_example_schema(self.database)
        self.connection.execute("""
            DROP EXTENSION article_upsert;
            CREATE SCHEMA "My Tools";
            CREATE EXTENSION article_upsert SCHEMA "My Tools";
            SET search_path = public, "My Tools" """)
        assert_main_job(self, self.connection)
        self.connection.execute("""
            CREATE SCHEMA moved;
            ALTER EXTENSION article_upsert SET SCHEMA moved;
            SET search_path = public, moved""")
        assert_main_job(self, self.connection)

    def test_works_from_a_schema_that_is_not_on_the_search_path(self):
        load_example_schema(self.database)
        self.connection.execute(
            "CREATE SCHEMA tools; ALTER EXTENSION article_upsert SET SCHEMA tools")
        self.assertEqual(self.value("""
            SELECT action
            FROM tools.upsert_rows('articles', '[{"slug": "blue-notes", "title": ""}]', '{slug}')
        """), "updated")

    def test_drop_leaves_the_tables_whole(self):
        load_example_schema(self.database)
        assert_main_job(self, self.connection)
        self.connection.execute("SELECT upsert_article_either_key('feed-303', 'amber', 'Amber')")
        before = dump_tables(self.database)
        self.connection.execute("DROP EXTENSION article_upsert")
        self.assertEqual(dump_tables(self.database), before)
        self.assertIn("feed-303\tamber\tAmber", before)
        self.assertEqual(self.rows("SELECT proname FROM pg_proc WHERE proname ~ '^upsert'"), [])

    def test_dump_and_restore(self):
        load_example_schema(self.database)
        self.connection.execute("""
            CREATE FUNCTION retitle(slug text, title text) RETURNS upsert_result
            RETURN upsert_row('articles', jsonb_build_object('slug', slug, 'title', title),
                              '{slug}')""")
        with tempfile.NamedTemporaryFile() as dump, Database(extension=False) as restored:
            self.database.run("pg_dump", "--format=custom", "--file", dump.name)
            restored.run("pg_restore", "--exit-on-error", "--dbname", restored.name, dump.name)
            connection = restored.connect()
            assert_main_job(self, connection)
            self.assertEqual(
                connection.execute("SELECT action FROM retitle('blue-notes', 'New')").fetchall(),
                [("updated",)])


class OwnerTest(unittest.TestCase):
    def test_an_owner_who_is_no_superuser_creates_uses_and_drops_it(self):
        with Server() as server, server.database(extension=False) as database:
            database.run(*PSQL, "--command", f"""
                CREATE ROLE owner LOGIN; ALTER DATABASE {database.name} OWNER TO owner""")
            connection = database.connect(user="owner")
            connection.execute("CREATE EXTENSION article_upsert")
            load_example_schema(database, user="owner")
            assert_main_job(self, connection)
            connection.execute("DROP EXTENSION article_upsert")


def dump_tables(database):
    dump = database.run("pg_dump", "--table=articles", "--table=school_configs")
    # Recent versions wrap a dump in a random key.
    return "\n".join(line for line in dump.splitlines() if "restrict " not in line)
