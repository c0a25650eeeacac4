"""Each way to install, from a clone of the working tree into a private copy of PostgreSQL."""

import json
import os
import re
import shlex
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

from support import SCRIPTS, TOP, DatabaseTest, run
from support.main_job import assert_main_job, load_example_schema

PG_CONFIG = os.environ["PG_CONFIG"]
DEBIAN_SERVER = re.fullmatch(r"/usr/lib/postgresql/(\d+)/lib\n", run(PG_CONFIG, "--pkglibdir"))
VERSION = run(SCRIPTS / "version").strip()


class MetadataTest(unittest.TestCase):
    meta = json.loads((TOP / "META.json").read_text())

    def test_every_copy_of_the_version_is_the_control_file_s(self):
        provided = self.meta["provides"]["article_upsert"]
        changelog = re.search(r"^## (\S+)", (TOP / "CHANGELOG.md").read_text(), re.MULTILINE)
        self.assertEqual({self.meta["version"], provided["version"], changelog[1]}, {VERSION})

    def test_meta_json_names_an_install_script(self):
        provided = self.meta["provides"]["article_upsert"]
        self.assertRegex(provided["file"], r"^sql/article_upsert--[\d.]+\.sql$")
        self.assertTrue((TOP / provided["file"]).is_file())

    def test_meta_json_has_what_pgxn_requires(self):
        required = {"name", "abstract", "version", "maintainer", "license", "provides", "meta-spec"}
        optional = {"description", "generated_by", "tags", "no_index", "prereqs", "release_status",
                    "resources"}
        self.assertEqual(self.meta.keys() - optional, required)
        self.assertRegex(self.meta["version"], r"^\d+\.\d+\.\d+$")
        self.assertIn(self.meta["release_status"], ("stable", "testing", "unstable"))


class SeparateBuildTest(unittest.TestCase):
    def test_installcheck_outside_the_source_tree(self):
        # This file includes another.
        self.assertRegex(run(SCRIPTS / "build", "installcheck", "REGRESS=sync_scope", "ISOLATION="),
                         "All 1 tests passed")


class InstalledTest(DatabaseTest):
    """PackagesTest runs this again on each installation."""

    def test_main_job(self):
        load_example_schema(self.database)
        assert_main_job(self, self.connection)


@unittest.skipUnless(DEBIAN_SERVER, "packages are tested on Debian's PostgreSQL")
class PackagesTest(unittest.TestCase):
    def setUp(self):
        self.work = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.checkout = self.work / "checkout"
        git = ("git", "--git-dir", self.work / "origin.git", "--work-tree", TOP,
               "-c", "user.name=test", "-c", "user.email=test@example.test")
        run("git", "init", "--bare", self.work / "origin.git")
        run(*git, "add", "--all", cwd=TOP)
        run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=The working tree")
        run("git", "clone", (self.work / "origin.git").as_uri(), self.checkout)

    def assert_installs(self, *commands):
        # Three builds are slow enough without optimization.
        script = " && ".join(('export COPT="$COPT -O0" MAKEFLAGS=-j2', *commands))
        run(SCRIPTS / "with-server", "--install", script,
            sys.executable, "-m", "unittest", "test_packages.InstalledTest",
            "test_library.SymbolsTest.test_only_the_entry_points_are_exported", cwd=self.work)

    def test_git_clone_and_make_install(self):
        self.assert_installs("cd checkout", "unset UNITY_BUILD", "make", "make install")

    def test_cmake_install_and_ctest(self):
        self.assert_installs(
            'cmake -S checkout -B cmake -DCMAKE_BUILD_TYPE=Debug -DCMAKE_UNITY_BUILD=ON'
            ' -DPG_CONFIG="$PG_CONFIG"',
            "cmake --build cmake", "cmake --install cmake")
        self.assertTrue((self.work / "cmake/compile_commands.json").is_file())
        # One file shows that ctest works. The others would only be run a second time.
        one_file = os.environ | {"GNUMAKEFLAGS": "REGRESS=article"}
        ctest = ("ctest", "--test-dir", self.work / "cmake")
        self.assertIn("Total Tests: 2", run(*ctest, "--show-only"))
        self.assertIn("1 passed, 0 failed",
                      run(*ctest, "--tests-regex", "regress", "--verbose", env=one_file))

    def test_dist_and_pgxn_install(self):
        run("make", "dist", cwd=self.checkout)
        archive = self.checkout / f"article_upsert-{VERSION}.zip"
        with zipfile.ZipFile(archive) as contents:
            self.assertIn(f"article_upsert-{VERSION}/META.json", contents.namelist())
        # pgxn ignores DESTDIR when it decides that it needs sudo, so env stands in for that.
        self.assert_installs(
            f'pgxn install --sudo=env --pg_config "$PG_CONFIG" {shlex.quote(str(archive))}')

    def test_deb(self):
        # From the working tree, whose build is up to date.
        run(SCRIPTS / "make-deb", cwd=self.work)
        server = f"postgresql-{DEBIAN_SERVER[1]}"
        architecture = run("dpkg", "--print-architecture").strip()
        package = self.work / f"{server}-article-upsert_{VERSION}_{architecture}.deb"
        self.assertRegex(run("dpkg-deb", "--field", package, "Depends"),
                         rf"^{server}, libc6 \(>= [\d.]+\)(, libgcc-s1 \(>= [\d.]+\))?$")
        run("lintian", "--fail-on", "error,warning", package)
        run("apt-get", "install", "--simulate", package)
        self.assert_installs(f'dpkg-deb --extract {package.name} "$DESTDIR"')
