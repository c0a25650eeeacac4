"""What a release promises: a database made with its SQL keeps working, and can be updated."""

import hashlib
import tempfile
import unittest

from support import PSQL, SCRIPTS, TOP, Database, DatabaseTest, Server, run
from support.main_job import installed_version
from support.releases import FIRST, RELEASES, SECOND, UPDATE

VERSION = run(SCRIPTS / "version").strip()

# Databases have run these scripts, so a change would reach new databases only.
RELEASED_SCRIPTS = {
    "article_upsert--0.1.0.sql":
        "adcf084490842edd38d476b7de303bac26a33a7b9cbfb94cb68d93929be3e9e4",
    "article_upsert--0.1.0--0.2.0.sql":
        "a7555347bcb96b8e444d6fb67a2169b3d6cdbc57a0d2be19f53afe1efce44a06",
}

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


def members(connection):
    return {name: definition for name, *definition in connection.execute(MEMBERS)}


class ScriptsTest(unittest.TestCase):
    def test_released_scripts_never_change(self):
        for name, checksum in RELEASED_SCRIPTS.items():
            self.assertEqual(hashlib.sha256((TOP / "sql" / name).read_bytes()).hexdigest(),
                             checksum, f"{name} is released: put the change in an upgrade script")


class ReleaseChecks:
    """The SQL of `release` with today's library, as after installing a new package."""

    def create_database(self):
        return Database(extension=False)

    def setUp(self):
        super().setUp()
        self.connection.execute(self.release.creation)

    def assert_dump_restores(self):
        with tempfile.NamedTemporaryFile() as dump, Database(extension=False) as restored:
            self.database.run("pg_dump", "--format=custom", "--file", dump.name)
            restored.run("pg_restore", "--exit-on-error", "--dbname", restored.name, dump.name)
            connection = restored.connect()
            self.assertEqual(installed_version(connection), VERSION)  # a dump names no version
            self.release.assert_works(self, connection)

    def assert_members_stay(self, released):
        updated = members(self.connection)
        self.assertEqual({name: updated.get(name) for name in released}, released)

    def test_works_and_restores_before_the_update(self):
        self.release.add_dependents(self.database)
        self.assertEqual(installed_version(self.connection), self.release.version)
        self.release.assert_works(self, self.connection)
        self.assert_dump_restores()

    def test_works_and_restores_after_the_update(self):
        self.release.add_dependents(self.database)
        self.release.assert_works(self, self.connection)
        self.database.connect().execute(UPDATE)
        self.assertEqual(installed_version(self.connection), VERSION)
        self.release.assert_works(self, self.connection)  # with the plans that it made before
        self.release.assert_works(self, self.database.connect())
        self.assert_dump_restores()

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


class FirstReleaseTest(ReleaseChecks, DatabaseTest):
    release = FIRST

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
        self.assert_members_stay(released)


class SecondReleaseTest(ReleaseChecks, DatabaseTest):
    release = SECOND

    def test_the_update_leaves_the_released_members_as_they_are(self):
        released = members(self.connection)
        self.connection.execute(UPDATE)
        self.assert_members_stay(released)


class OwnerTest(unittest.TestCase):
    def test_an_owner_who_is_no_superuser_updates_it(self):
        with Server() as server, server.database(extension=False) as database:
            database.run(*PSQL, "--command", f"""
                CREATE ROLE owner LOGIN; ALTER DATABASE {database.name} OWNER TO owner""")
            connection = database.connect(user="owner")
            for release in RELEASES:
                connection.execute(f"{release.creation}; {UPDATE}")
                self.assertEqual(installed_version(connection), VERSION)
                connection.execute("DROP EXTENSION article_upsert")
