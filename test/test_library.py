"""The library in a server's process: its symbols, its neighbours and its assertions."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path

import psycopg

from support import SCRIPTS, TOP, DatabaseTest, Server, run
from support.runner import CRASH

PG_CONFIG = os.environ["PG_CONFIG"]
UPSERT = """
    CREATE TEMP TABLE t (k int PRIMARY KEY);
    SELECT upsert_row('t', '{"k": 1}', '{k}')"""


def build_library(test: unittest.TestCase, name: str, *flags: str) -> Path:
    """Builds test/libraries/NAME.cpp where the server can read it."""
    directory = Path(test.enterContext(tempfile.TemporaryDirectory(dir="/tmp")))
    directory.chmod(0o755)
    (directory / "xlocale.h").touch()  # see scripts/build
    library = directory / f"{name}.so"
    server_headers, headers = run(PG_CONFIG, "--includedir-server", "--includedir").splitlines()
    # Without optimization Boost's functions stay symbols, which another library could replace.
    run(os.environ.get("CXX", "c++"), "-std=c++20", "-O0", "-shared", "-fPIC", *flags,
        "-I", TOP / "src", "-I", directory, "-isystem", server_headers, "-idirafter", headers,
        "-o", library, TOP / f"test/libraries/{name}.cpp", umask=0o022)
    return library


class SymbolsTest(unittest.TestCase):
    def test_only_the_entry_points_are_exported(self):
        # scripts/with-server installs below a root of its own, as with DESTDIR.
        bindir, pkglibdir = run(PG_CONFIG, "--bindir", "--pkglibdir").splitlines()
        root = shutil.which("postgres").removesuffix(f"{bindir}/postgres")
        run(SCRIPTS / "check-exports", f"{root}{pkglibdir}/article_upsert.so")

    def test_the_check_finds_a_stray_symbol(self):
        with self.assertRaisesRegex(RuntimeError, r"> .*boost::container::throw_length_error"):
            run(SCRIPTS / "check-exports", build_library(self, "neighbour"))


class NeighbourTest(DatabaseTest):
    def test_a_neighbour_s_boost_exception_stays_its_own(self):
        self.connection.execute(f"""
            CREATE FUNCTION catches_its_exception() RETURNS boolean
            AS '{build_library(self, "neighbour")}' LANGUAGE c""")
        call = "SELECT catches_its_exception()"
        for first, second in ((UPSERT, call), (call, UPSERT)):
            with self.subTest(first=first), self.database.connect() as connection:
                connection.execute(first)
                connection.execute(second)
                self.assertEqual(connection.execute(call).fetchall(), [(True,)])


class AssertionTest(unittest.TestCase):
    def test_the_runner_sees_a_false_assertion(self):
        library = build_library(self, "assertion", "-DARTICLE_UPSERT_ASSERTS")
        with Server() as server, server.connect() as connection:
            connection.execute(
                f"CREATE FUNCTION asserts(boolean) RETURNS boolean AS '{library}' LANGUAGE c")
            connection.execute("SELECT asserts(true)")
            self.assertNotRegex(server.log.read_text(), CRASH)
            with self.assertRaises(psycopg.OperationalError):
                connection.execute("SELECT asserts(false)")
            self.assertEqual(CRASH.search(server.log.read_text())[0], "TRAP:")
