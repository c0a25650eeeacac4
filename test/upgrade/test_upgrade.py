"""pg_upgrade from PostgreSQL 14 to the version that PG_CONFIG names."""

import os
import tempfile
import unittest
from pathlib import Path

from support import PSQL, SCRIPTS, Server, run
from support.main_job import assert_main_job, load_example_schema


class UpgradeTest(unittest.TestCase):
    def install_old_version(self):
        root = self.enterContext(tempfile.TemporaryDirectory(dir="/tmp"))
        env = {**os.environ, "PG_CONFIG": run(SCRIPTS / "conda-postgres", 14).strip()}
        bindir = run(SCRIPTS / "copy-postgres", root, env=env).strip()
        run(SCRIPTS / "build", "install", f"DESTDIR={root}", env=env, umask=0o022)
        return Path(bindir)

    def test_an_upgraded_database_works(self):
        old = self.enterContext(Server(bindir=self.install_old_version()))
        new = self.enterContext(Server())
        database = old.database(extension=False)
        database.run(*PSQL, "--command", "CREATE EXTENSION article_upsert VERSION '0.1.0'")
        load_example_schema(database)
        with database.connect() as connection:
            self.assertEqual(connection.info.server_version // 10000, 14)
            assert_main_job(self, connection)
            connection.execute("""
                CREATE TABLE history AS
                SELECT result FROM upsert_row('articles', '{"slug": "blue-notes"}', '{slug}') result
            """)
        old.stop()
        new.stop()

        new.run("pg_upgrade", "--old-bindir", old.bindir, "--old-datadir", old.data,
                "--new-datadir", new.data, "--username=postgres", "--no-sync")

        new.start()
        with new.connect(dbname=database.name) as connection:
            self.assertGreater(connection.info.server_version // 10000, 14)
            assert_main_job(self, connection)
            self.assertEqual(connection.execute("SELECT (result).action FROM history").fetchall(),
                             [("unchanged",)])
            connection.execute("ALTER EXTENSION article_upsert UPDATE")
            assert_main_job(self, connection)
            connection.execute("CREATE TABLE t (k int PRIMARY KEY)")
            self.assertEqual(connection.execute(
                """SELECT action FROM upsert(NULL::t, '{"k": 1}', '{k}')""").fetchall(),
                [("inserted",)])
            self.assertEqual(connection.execute(
                """SELECT action FROM upsert_sync(NULL::t, '{"k": 2}', '{k}')""").fetchall(),
                [("inserted",), ("deleted",)])
