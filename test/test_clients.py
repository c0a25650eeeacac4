"""The programs in examples/, each against a real server."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from support import AS_SERVER_USER, EXAMPLES, PSQL, DatabaseTest, Server, free_port, wait_until
from support.main_job import load_example_schema

BIG_ID = 2**53 + 1  # the first integer that JavaScript rounds
CONFLICT = ("ARTICLE_KEY_CONFLICT: Key (external_key)=(feed-101) matches row (id)=(1), "
            "but key (slug)=(green-notes) matches row (id)=(2).")
NODE = ("node", EXAMPLES / "node/articles.js")


class ClientTest(DatabaseTest):
    def create_database(self):
        # The JDBC driver cannot use a socket, and a role would outlive its database.
        self.server = self.enterContext(Server({"listen_addresses": "127.0.0.1"}))
        return self.server.database()

    def setUp(self):
        super().setUp()
        load_example_schema(self.database)
        # A batch with a reject can skip ids. In steps of two, JavaScript would round any of them.
        self.connection.execute(
            f"ALTER TABLE articles ALTER id RESTART WITH {BIG_ID} SET INCREMENT BY 2")

    def assert_example_works(self, *command, conflict=CONFLICT, **options):
        """Runs a program, and makes its first call lose a race so that it has to retry."""
        with ThreadPoolExecutor() as executor:
            with self.database.connect(autocommit=False) as rival:
                rival.execute("UPDATE articles SET title = 'Rival' WHERE id = 1")
                output = executor.submit(self.database.run, *command, **options)
                wait_until(lambda: output.done() or self.rows(
                    "SELECT FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))",
                    [rival.info.backend_pid]))
        lines = output.result().splitlines()
        new_id = self.value("SELECT max(id) FROM articles")
        self.assertEqual(lines, ["updated 1", conflict, f"inserted {new_id}", "rejected 23U01"])
        self.assertEqual(self.rows("TABLE articles ORDER BY id"), [
            (1, "feed-101", "blue-revised", "Blue notes, revised"),
            (2, "feed-202", "green-notes", "Green notes"),
            (new_id, "feed-303", "amber-notes", "Amber notes")])


class DriverTest(ClientTest):
    def test_psql(self):
        self.assert_example_works(*PSQL, "--tuples-only", "--no-align", "--field-separator= ",
                                  "--file", EXAMPLES / "psql/articles.sql",
                                  conflict="ARTICLE_KEY_CONFLICT")

    def test_psycopg(self):
        self.assert_example_works(sys.executable, EXAMPLES / "python/articles.py")

    def test_node_postgres(self):
        self.assert_example_works(*NODE)
        self.assertEqual(self.value("SELECT value FROM school_configs"), {
            "editorDayCutover": "04:00", "assignmentDeadlineFormat": "date",
            "signageDesign": ["dark", "wide"]})

    def test_json_garbles_a_buffer_and_a_local_date_but_a_typed_row_does_not(self):
        self.connection.execute("CREATE TABLE users (email text UNIQUE, avatar bytea, born date)")
        program = """
            import pg from "pg";
            const pool = new pg.Pool();
            const [avatar, born] = [Buffer.from([1, 2]), new Date(1990, 0, 1)];
            await pool.query("SELECT upsert(NULL::users, $1::jsonb, '{email}')",
                             [JSON.stringify({ email: "json", born })]);
            console.log(JSON.stringify(avatar));
            await pool.query(`SELECT upsert(NULL::users, ARRAY(
                                  SELECT q FROM unnest($1::text[], $2::bytea[], $3::date[])
                                             AS q (email, avatar, born)), '{email}')`,
                             [["typed"], [avatar], [born]]);
            await pool.end();"""
        output = self.database.run("node", "--input-type=module", input=program,
                                   cwd=EXAMPLES / "node",
                                   env={**self.database.env, "TZ": "Asia/Tokyo"})
        self.assertEqual(output, '{"type":"Buffer","data":[1,2]}\n')
        self.assertEqual(self.rows("SELECT email, avatar, born::text FROM users ORDER BY email"),
                         [("json", None, "1989-12-31"), ("typed", b"\1\2", "1990-01-01")])

    def test_jdbc(self):
        self.assert_example_works(
            "java", "-cp", "/usr/share/java/postgresql.jar", EXAMPLES / "java/Articles.java",
            f"jdbc:postgresql://127.0.0.1:{self.server.port}/{self.database.name}?user=postgres")


class PgBouncerTest(ClientTest):
    """In transaction mode, with all clients on one server connection."""

    def setUp(self):
        super().setUp()
        directory, self.port = self.server.directory, free_port()
        (directory / "pgbouncer.ini").write_text("\n".join((
            "[databases]", f"* = host={directory} port={self.server.port} user=postgres",
            "[pgbouncer]", f"unix_socket_dir = {directory}", f"listen_port = {self.port}",
            "auth_type = any", "pool_mode = transaction", "default_pool_size = 1")))
        bouncer = self.enterContext(subprocess.Popen(
            [AS_SERVER_USER, "/usr/sbin/pgbouncer", "--quiet", directory / "pgbouncer.ini"]))
        self.addCleanup(bouncer.kill)
        # The socket's file appears a moment before PgBouncer listens on it.
        is_ready = ["pg_isready", "--quiet", f"--port={self.port}"]
        wait_until(lambda: subprocess.run(is_ready, env=self.database.env).returncode == 0)

    def connect(self):
        return self.database.connect(port=self.port, prepare_threshold=None)

    def test_node_postgres_with_set_local(self):
        self.connection.execute("""
            ALTER TABLE articles ADD CONSTRAINT setting_is_in_force CHECK (
                external_key <> 'feed-303' OR
                current_setting('article_upsert.progress_interval') = '0') NOT VALID""")
        self.assert_example_works(*NODE, env={**self.database.env, "PGPORT": str(self.port)})
        self.assertEqual(self.connect().execute("SHOW article_upsert.progress_interval").fetchall(),
                         [("10s",)])

    def test_a_local_locking_mode_does_not_reach_the_next_client(self):
        call = """SELECT action
                  FROM upsert(NULL::articles, '{"slug": "blue-notes", "title": "New"}', '{slug}')"""
        first, second = self.connect(), self.connect()
        with self.connection.transaction():
            self.connection.execute("UPDATE articles SET title = 'Busy' WHERE id = 2")
            with self.assertSqlstate("55P03"), first.transaction():
                first.execute("SET LOCAL article_upsert.locking = 'table_nowait'")
                first.execute(call)
            self.assertEqual(second.execute(call).fetchall(), [("updated",)])


class PostgrestWrapperTest(ClientTest):
    """Calls the wrapper as PostgREST does: by named arguments, under the client's role."""

    def setUp(self):
        super().setUp()
        self.connection.execute("CREATE ROLE web_user; CREATE ROLE stranger")
        self.database.run(*PSQL, "--set=role=web_user", "-f", EXAMPLES / "postgrest/wrapper.sql")
        self.connection.execute("SET ROLE web_user; SET search_path = api")

    def save(self, external_key, slug):
        return self.value("SELECT api.save_article(external_key => %s, slug => %s, title => 'New')",
                          [external_key, slug])

    def test_saves(self):
        self.assertEqual(self.save("feed-303", "amber"), {"id": str(BIG_ID), "action": "inserted"})
        self.assertEqual(self.save("feed-101", "blue-revised"), {"id": "1", "action": "updated"})

    def test_a_conflict_asks_for_http_409(self):
        with self.assertSqlstate("PT409") as caught:
            self.save("feed-101", "green-notes")
        error = caught.exception.diag
        self.assertEqual(f"{error.message_primary}: {error.message_detail}", CONFLICT)

    def test_other_roles_are_refused(self):
        self.connection.execute("SET ROLE stranger")
        with self.assertSqlstate("42501"):
            self.save("feed-303", "amber")
