"""The plain-SQL edition as a script: installing, updating and removing it, and what it refuses."""

import json
import re
import unittest
import uuid

from portable import hostile
from support import PSQL, TOP, Database, DatabaseTest, Server, run
from support.client import must, send
from support.database import PORTABLE_SCRIPT

SAVE = """SELECT action FROM upsert(NULL::t, '{"id": 1, "v": 1}', '{id}')"""
SYNC = """SELECT action FROM upsert_sync(NULL::t, '[{"id": 2}]', '{id}')"""
OBJECTS = """
    SELECT (SELECT count(*) FROM pg_proc WHERE pronamespace = 'public'::regnamespace),
           (SELECT count(*) FROM pg_type WHERE typname LIKE '%upsert%')"""


def setUpModule():
    run("make", "--silent", "portable", cwd=TOP)


class PortableTest(DatabaseTest):
    def create_database(self):
        return Database(extension=False)

    def setUp(self):
        super().setUp()
        self.connection.execute("CREATE TABLE t (id int PRIMARY KEY, v int)")

    def install(self):
        self.connection.execute(PORTABLE_SCRIPT.read_text())


class InstallTest(PortableTest):
    def test_it_is_built_without_a_compiler_or_a_server(self):
        run("make", "--silent", "portable", "PG_CONFIG=/nonexistent", "CXX=false", cwd=TOP)
        self.assertNotRegex(PORTABLE_SCRIPT.read_text(), r"(?m)^\\")

    def test_a_role_with_create_in_one_schema_installs_and_uses_it(self):
        role = f"tenant_{uuid.uuid4().hex[:8]}"
        self.connection.execute(f"""
            BEGIN; CREATE ROLE {role}; CREATE SCHEMA "My app";
            GRANT USAGE, CREATE ON SCHEMA "My app" TO {role};
            REVOKE ALL ON DATABASE {self.database.name} FROM PUBLIC;
            REVOKE CREATE ON SCHEMA public FROM PUBLIC; SET ROLE {role}; SAVEPOINT start""")
        with self.assertSqlstate("42501"):
            self.install()
        self.connection.execute('ROLLBACK TO start; SET search_path = "My app"')
        self.install()
        self.assertEqual(self.value("SHOW search_path"), '"My app"')
        self.connection.execute("CREATE TABLE t (id int PRIMARY KEY, v int)")
        self.assertEqual(self.rows(SAVE) + self.rows(SYNC),
                         [("inserted",), ("inserted",), ("deleted",)])
        self.connection.execute("ROLLBACK")

    def test_a_second_run_keeps_views_functions_and_grants(self):
        self.install()
        count = self.rows(OBJECTS)
        self.connection.execute(f"""
            CREATE VIEW saved AS {SAVE};
            CREATE FUNCTION synced() RETURNS SETOF text BEGIN ATOMIC {SYNC}; END;
            REVOKE EXECUTE ON FUNCTION upsert_sync FROM PUBLIC""")
        self.install()
        self.assertEqual(self.rows("TABLE saved"), [("inserted",)])
        self.assertEqual(self.rows("SELECT synced()"), [("inserted",), ("deleted",)])
        self.assertFalse(self.value(
            "SELECT has_function_privilege('public', 'upsert_sync'::regproc, 'EXECUTE')"))
        self.connection.execute("DROP FUNCTION synced")
        self.assertEqual(self.rows(OBJECTS), count)

    def test_a_dump_restores(self):
        self.install()
        self.connection.execute(f"CREATE VIEW saved AS {SAVE}")
        with Database(extension=False) as copy:
            copy.run(*PSQL, input=self.database.run("pg_dump"))
            connection = copy.connect()
            self.assertEqual(must(connection, "TABLE saved") + must(connection, SYNC),
                             [("inserted",), ("inserted",), ("deleted",)])

    def test_removing_it_leaves_nothing_and_drops_nothing_else(self):
        before = self.rows(OBJECTS)
        self.install()
        self.connection.execute(f"CREATE VIEW saved AS {SAVE}")
        with self.assertSqlstate("2BP01"):
            self.connection.execute("CALL upsert_portable_remove()")
        self.assertEqual(self.rows("TABLE saved"), [("inserted",)])
        self.connection.execute("DROP VIEW saved; CALL upsert_portable_remove()")
        self.assertEqual(self.rows(OBJECTS), before)

    def test_the_manual_s_steps_lead_to_the_extension_and_back(self):
        page = (TOP / "docs/editions.md").read_text()
        there, back = re.findall(r"```sh\n(psql .*?)```", page.split("## Changing")[1], re.S)[:2]
        self.install()
        version = self.value("SELECT upsert_portable_version()")
        self.database.run("sh", "-ec", there, cwd=TOP)
        self.assertEqual(self.rows(SAVE), [("inserted",)])
        self.assertEqual(self.value("SELECT extversion FROM pg_extension"
                                    " WHERE extname = 'article_upsert'"), version)
        with self.assertSqlstate("42710"):
            self.install()
        self.database.run("sh", "-ec", back, cwd=TOP)
        self.assertEqual(self.rows(SAVE), [("unchanged",)])
        self.assertEqual(self.value("SELECT upsert_portable_version()"), version)

    def test_plpgsql_check_finds_nothing(self):
        if not self.rows("SELECT FROM pg_available_extensions WHERE name = 'plpgsql_check'"):
            self.skipTest("this server has no plpgsql_check")
        self.install()
        self.assertEqual(self.database.run(*PSQL, "--no-align", "--tuples-only",
                                           "--file", TOP / "test/portable/lint.sql"), "")

    def test_no_function_that_a_gateway_could_offer_runs_sql_from_an_argument(self):
        self.install()
        offered = self.value("""
            SELECT string_agg(substr(proname, 9), ' ' ORDER BY proname) FROM pg_proc
            WHERE starts_with(proname, 'upsert__') AND prosrc ~ '[^'']EXECUTE ' AND prokind = 'f'
              AND NOT proargtypes::regtype[] && '{anyarray,anyelement,record}'""")
        # These put only numbers, or names from the catalogs, into their statements.
        self.assertEqual(offered, "article config fits has_order open refuse_unsupported"
                                  " require_exact throw_for")


class StateTest(unittest.TestCase):
    def test_calls_leave_nothing_in_the_session_and_can_be_prepared(self):
        server = self.enterContext(Server({"max_prepared_transactions": 1}))
        connection = server.database(extension=False).connect()
        self.addCleanup(connection.close)
        must(connection, PORTABLE_SCRIPT.read_text())
        state = """SELECT (SELECT array_agg(setting ORDER BY name) FROM pg_settings),
                          (SELECT count(*) FROM pg_prepared_statements), pg_my_temp_schema(),
                          (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')"""
        before = must(connection, state)
        must(connection, f"""BEGIN; CREATE TABLE t (id int PRIMARY KEY, v int); {SAVE}; {SYNC};
                             SELECT upsert(NULL::t, '[{{"id": 3}}, {{"id": 4}}]', '{{id}}')""")
        self.assertEqual(must(connection, state)[0][0], before[0][0])
        must(connection, "PREPARE TRANSACTION 'calls'")
        must(connection, "COMMIT PREPARED 'calls'")
        self.assertEqual(must(connection, state), before)


class HostileTest(unittest.TestCase):
    maxDiff = None

    def results(self, names, path="public", extension=False):
        with Database(extension=False) as database:
            connection = database.connect()
            must(connection, "CREATE EXTENSION article_upsert" if extension
                 else PORTABLE_SCRIPT.read_text())
            must(connection, f"CREATE EXTENSION citext; {hostile.tables(names)}")
            if path != "public":
                must(connection, f"{hostile.traps()}; SET search_path = {path}")
                self.assertEqual(send(connection, "SELECT 1 = 1").code, "TRAP0")
            # One column is set to now().
            return [[re.sub(r'"\d{4}-(?!01-01|11-14)[^"]*"', "now", str(row))
                     for row in must(connection, call)] for call in hostile.calls(names)]

    def test_neither_names_nor_the_search_path_change_anything(self):
        expected = self.results(hostile.PLAIN, extension=True)
        self.assertEqual(self.results(hostile.ODD), expected)
        self.assertEqual(self.results(hostile.PLAIN, "hostile, pg_catalog"), expected)


class RefusalTest(PortableTest):
    def assertRefused(self, call):
        before = self.rows("TABLE t ORDER BY id")
        with self.assertSqlstate("0A000") as caught:
            self.connection.execute(call)
        self.assertIn("needs the extension", caught.exception.diag.message_primary)
        self.assertEqual(self.rows("TABLE t ORDER BY id"), before)

    def sync(self, rows, options="{}"):
        return f"SELECT upsert_sync(NULL::t, '{json.dumps(rows)}', '{{id}}', '{options}')"

    def test_each_refusal_writes_nothing(self):
        self.install()
        self.connection.execute(
            "ALTER TABLE t ADD UNIQUE (v); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
        swap = [{"id": 1, "v": 2}, {"id": 2, "v": 1}, {"id": 4}]
        self.assertRefused(self.sync(swap))
        self.assertRefused(self.sync(swap, '{"park": {"v": null}}'))
        self.assertRefused(f"SET LOCAL article_upsert.locking = 'table'; {SAVE}")
        self.connection.execute("ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES t")
        self.assertRefused(self.sync([{"id": 4}]))

    def test_input_past_the_limit_is_refused_without_reading_the_rest(self):
        self.install()
        self.connection.execute("""
            CREATE VIEW endless AS SELECT generate_series(1, 1e15::bigint) AS id""")
        self.assertRefused("SELECT upsert(NULL::t, 'endless'::regclass, '{id}')")

    def test_the_script_has_no_refusal_that_the_manual_lacks(self):
        reasons = re.findall(r"upsert__refuse\(\s*(?:format\()?'([^'%]*)",
                             PORTABLE_SCRIPT.read_text())
        self.assertEqual({"a typed value" if reason.startswith("a typed value") else reason
                          for reason in reasons},
                         {"the table lock", "a table of Citus", "a typed value",
                          "a sync in which rows swap unique values", "a call with more than ",
                          "a sync of a table with a foreign key to itself"})


class GrowthTest(PortableTest):
    """Counts the rows that scans return, which unlike times are the same on every machine."""

    def rows_read(self, call, size):
        self.connection.execute(f"""
            BEGIN; CREATE TABLE grown (id int PRIMARY KEY, v int UNIQUE); ANALYZE grown;
            {call.format(size=size)}""")
        read = self.value("""SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
                             WHERE relname = 'grown'""")
        self.assertEqual(self.value("SELECT count(*) FROM grown"), size)
        self.connection.execute("ROLLBACK")
        return read

    def test_work_grows_linearly_on_a_table_that_was_analysed_while_empty(self):
        self.install()
        data = "ARRAY(SELECT q FROM (SELECT g AS id, g + {shift} AS v" \
               " FROM generate_series(1, {{size}}) AS g) AS q)"
        twice = "; ".join(f"SELECT FUNCTION(NULL::grown, {data.format(shift=shift)}, '{{{{id}}}}')"
                          for shift in (0, 1_000_000))
        for function, size in (("upsert", 600), ("upsert_sync", 2000)):
            with self.subTest(function):
                call = twice.replace("FUNCTION", function)
                self.assertLess(self.rows_read(call, 4 * size), 6 * self.rows_read(call, size))
