"""What a release promises: a database made with its SQL keeps working, and can be updated."""

import hashlib
import tempfile
import unittest

from support import PSQL, SCRIPTS, TOP, Database, DatabaseTest, Server, run
from support.main_job import assert_main_job, load_example_schema

VERSION = run(SCRIPTS / "version").strip()

# Databases have run these scripts, so a change would reach new databases only.
RELEASED_SCRIPTS = {
    "article_upsert--0.1.0.sql":
        "adcf084490842edd38d476b7de303bac26a33a7b9cbfb94cb68d93929be3e9e4",
}

UPSERT_FROM = """upsert_from(regclass, regclass, text[], text[], text[], text[], text[], text[],
                             text, boolean, text[], bigint, text)"""

# Each of these would be dropped, or would stop an update, if a released object were replaced.
DEPENDENTS = f"""
    CREATE VIEW blue_notes AS
    SELECT * FROM upsert_rows('articles', '[{{"slug": "blue-notes"}}]', '{{slug}}');

    CREATE FUNCTION retitle(slug text, title text) RETURNS upsert_result
    RETURN upsert_row('articles', jsonb_build_object('slug', slug, 'title', title), '{{slug}}');

    CREATE TABLE history OF upsert_result;
    INSERT INTO history TABLE blue_notes;

    REVOKE EXECUTE ON FUNCTION {UPSERT_FROM} FROM PUBLIC"""

MEMBERS = """
    SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
           pg_get_functiondef(p.oid), p.proacl::text,
           ARRAY(SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
                 WHERE attrelid = t.typrelid ORDER BY attnum)
    FROM pg_depend
      LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid)
      LEFT JOIN pg_type t ON (t.tableoid, t.oid) = (classid, objid)
    WHERE deptype = 'e'
      AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'article_upsert')"""

CREATE_FIRST_RELEASE = "CREATE EXTENSION article_upsert VERSION '0.1.0'"
UPDATE = "ALTER EXTENSION article_upsert UPDATE"


def members(connection):
    return {name: definition for name, *definition in connection.execute(MEMBERS)}


def version(connection):
    return connection.execute(
        "SELECT extversion FROM pg_extension WHERE extname = 'article_upsert'").fetchone()[0]


class ScriptsTest(unittest.TestCase):
    def test_released_scripts_never_change(self):
        for name, checksum in RELEASED_SCRIPTS.items():
            self.assertEqual(hashlib.sha256((TOP / "sql" / name).read_bytes()).hexdigest(),
                             checksum, f"{name} is released: put the change in an upgrade script")


class FirstReleaseTest(DatabaseTest):
    """The SQL of 0.1.0 with today's library, as after installing a new package."""

    def create_database(self):
        return Database(extension=False)

    def setUp(self):
        super().setUp()
        self.connection.execute(CREATE_FIRST_RELEASE)

    def add_dependents(self):
        load_example_schema(self.database)
        self.connection.execute(DEPENDENTS)

    def assert_works(self, connection):
        assert_main_job(self, connection)
        for query, expected in {
            "SELECT action, id FROM blue_notes": ("unchanged", "1"),
            "SELECT action, record->>'title' FROM retitle('blue-notes', 'New')": ("updated", "New"),
            "SELECT action, id FROM history": ("unchanged", "1"),
            "SELECT reloftype::regtype::text FROM pg_class WHERE relname = 'history'":
                ("upsert_result",),
            f"SELECT has_function_privilege('public', '{UPSERT_FROM}', 'EXECUTE')": (False,),
        }.items():
            with connection.transaction(force_rollback=True):
                self.assertEqual(connection.execute(query).fetchall(), [expected], query)

    def assert_dump_restores(self):
        with tempfile.NamedTemporaryFile() as dump, Database(extension=False) as restored:
            self.database.run("pg_dump", "--format=custom", "--file", dump.name)
            restored.run("pg_restore", "--exit-on-error", "--dbname", restored.name, dump.name)
            connection = restored.connect()
            self.assertEqual(version(connection), VERSION)  # a dump names no version
            self.assert_works(connection)

    def test_works_and_restores_before_the_update(self):
        self.add_dependents()
        self.assertEqual(version(self.connection), "0.1.0")
        self.assert_works(self.connection)
        self.assert_dump_restores()

    def test_works_and_restores_after_the_update(self):
        self.add_dependents()
        self.assert_works(self.connection)
        self.database.connect().execute(UPDATE)
        self.assertEqual(version(self.connection), VERSION)
        self.assert_works(self.connection)  # with the plans that it made before
        self.assert_works(self.database.connect())
        self.assert_dump_restores()

    def test_the_update_adds_upsert_and_upsert_sync(self):
        self.connection.execute("CREATE TABLE t (k int PRIMARY KEY)")
        call = """SELECT action, (new).k, (old).k FROM {}(NULL::t, '[{{"k": {}}}]', '{{k}}')"""
        upsert, sync = call.format("upsert", 1), call.format("upsert_sync", 2)
        for query in upsert, sync:
            with self.assertSqlstate("42883"):
                self.rows(query)
        self.connection.execute(UPDATE)
        self.assertEqual(self.rows(upsert), [("inserted", 1, None)])
        self.assertEqual(self.rows(sync), [("inserted", 2, None), ("deleted", None, 1)])

    def test_the_update_leaves_the_released_members_as_they_are(self):
        released = members(self.connection)
        self.connection.execute(UPDATE)
        # The functions gain planner support, which no caller names.
        self.connection.execute(
            "UPDATE pg_proc SET prosupport = 0 WHERE prosupport = 'upsert_support'::regproc")
        updated = members(self.connection)
        self.assertEqual({name: updated.get(name) for name in released}, released)

    def test_an_updated_extension_has_the_members_of_a_new_one(self):
        self.connection.execute(UPDATE)
        with Database() as new:
            self.assertEqual(members(self.connection), members(new.connect()))

    def test_the_update_follows_an_extension_that_has_moved(self):
        move = 'CREATE SCHEMA "My Tools"; ALTER EXTENSION article_upsert SET SCHEMA "My Tools"'
        self.connection.execute(f"{move}; {UPDATE}")
        with Database() as new:
            connection = new.connect()
            connection.execute(move)
            self.assertEqual(members(self.connection), members(connection))


class OwnerTest(unittest.TestCase):
    def test_an_owner_who_is_no_superuser_updates_it(self):
        with Server() as server, server.database(extension=False) as database:
            database.run(*PSQL, "--command", f"""
                CREATE ROLE owner LOGIN; ALTER DATABASE {database.name} OWNER TO owner""")
            connection = database.connect(user="owner")
            connection.execute(f"{CREATE_FIRST_RELEASE}; {UPDATE}")
            self.assertEqual(version(connection), VERSION)
