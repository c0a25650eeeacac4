"""pg_upgrade from PostgreSQL 14 to the version that PG_CONFIG names."""

import os
import tempfile
import unittest
from pathlib import Path

from support import PSQL, SCRIPTS, Server, run
from support.releases import RELEASES, UPDATE


class UpgradeTest(unittest.TestCase):
    def install_old_version(self):
        root = self.enterContext(tempfile.TemporaryDirectory(dir="/tmp"))
        env = {**os.environ, "PG_CONFIG": run(SCRIPTS / "conda-postgres", 14).strip()}
        bindir = run(SCRIPTS / "copy-postgres", root, env=env).strip()
        run(SCRIPTS / "build", "install", f"DESTDIR={root}", env=env, umask=0o022)
        return Path(bindir)

    def test_the_upgraded_database_of_each_release_works(self):
        old = self.enterContext(Server(bindir=self.install_old_version()))
        new = self.enterContext(Server())
        databases = [(release, old.database(extension=False)) for release in RELEASES]
        for release, database in databases:
            database.run(*PSQL, "--command", release.creation)
            release.add_dependents(database)
            with database.connect() as connection:
                self.assertEqual(connection.info.server_version // 10000, 14)
                release.assert_works(self, connection)
        old.stop()
        new.stop()

        new.run("pg_upgrade", "--old-bindir", old.bindir, "--old-datadir", old.data,
                "--new-datadir", new.data, "--username=postgres", "--no-sync")

        new.start()
        for release, database in databases:
            with self.subTest(release.version), new.connect(dbname=database.name) as connection:
                self.assertGreater(connection.info.server_version // 10000, 14)
                release.assert_works(self, connection)
                connection.execute(UPDATE)
                release.assert_works(self, connection)
