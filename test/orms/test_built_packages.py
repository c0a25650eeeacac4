"""Builds the wheel and the npm tarball, installs them outside the checkout, and tests them there.

The tests themselves are in python/ and node/. They run on both editions, east of UTC.
"""

import json
import os
import shutil
import tempfile
import tomllib
import unittest
from functools import cache
from pathlib import Path

from support import PSQL, SCRIPTS, TOP, Database, DatabaseTest, run

WORK = Path(tempfile.mkdtemp(prefix="article_upsert_packages."))
unittest.addModuleCleanup(shutil.rmtree, WORK)

ENV = {
    "TZ": "Asia/Tokyo", "PYTHONPATH": "", "PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "npm_config_update_notifier": "false",
    # Prisma's command line would report its use, and download a program that only migrations need.
    "CHECKPOINT_DISABLE": "1", "PRISMA_SCHEMA_ENGINE_BINARY": "/bin/false",
}
TOOLS = TOP / "clients/node/node_modules"


def setUpModule():
    shutil.copytree(Path(__file__).parent, WORK, dirs_exist_ok=True)
    run("make", "--silent", "-C", TOP, "portable")


def tool(*command, cwd=WORK):
    return run(*command, cwd=cwd, env={**os.environ, **ENV})


@cache
def conda_python(age):
    return run(SCRIPTS / "conda-python", age).strip()


@cache
def wheel():
    """It is built from the source distribution, which so is tested too."""
    tool(conda_python("newest"), "-m", "build", "--no-isolation", "--outdir", WORK / "dist",
         TOP / "clients/python")
    [path] = WORK.glob("dist/*.whl")
    return path


def new_environment(name, age):
    tool(conda_python(age), "-m", "venv", "--system-site-packages", "--without-pip", name)
    return WORK / name / "bin/python"


@cache
def python_with_wheel(age):
    python = new_environment(age, age)
    tool(conda_python("newest"), "-m", "pip", "--python", python, "install", wheel())
    return python


@cache
def node_project():
    """Compiling it checks the package's types. It finds the libraries one folder up."""
    project = WORK / "node"
    (WORK / "node_modules").symlink_to(TOOLS)
    tool("npm", "pack", "--pack-destination", WORK, cwd=TOP / "clients/node")
    [tarball] = WORK.glob("*.tgz")
    tool("npm", "install", "--offline", "--no-audit", tarball, cwd=project)
    tool(TOOLS / ".bin/prisma", "generate", cwd=project)
    tool(TOOLS / ".bin/tsc", cwd=project)
    return project


class Suites:
    """`edition` says what the database gets."""

    def create_database(self):
        database = Database(extension=False)
        database.run(*PSQL, "-c", f"ALTER DATABASE {database.name} SET timezone = 'Asia/Tokyo'",
                     *(("-c", "CREATE EXTENSION article_upsert") if self.edition == "extension"
                       else ("-f", TOP / "article_upsert-portable.sql")))
        return database

    def run_suite(self, *command, cwd, **env):
        return self.database.run(*command, cwd=cwd, env={
            **self.database.env, **ENV, "ARTICLE_UPSERT_EDITION": self.edition, **env})

    def test_python(self):
        self.run_suite(python_with_wheel("newest"), "-m", "unittest", cwd=WORK / "python",
                       LOADS_MANY=self.edition)

    def test_node(self):
        output = self.run_suite("node", "--test", "--test-concurrency=1", "--test-reporter=tap",
                                *sorted(node_project().glob("dist/*.test.js")), cwd=node_project())
        self.assertRegex(output, r"(?m)^# pass \d{3}$")


class ExtensionTest(Suites, DatabaseTest):
    edition = "extension"

    def test_the_oldest_libraries(self):
        self.run_suite(python_with_wheel("oldest"), "-m", "unittest", cwd=WORK / "python")

    def test_django_on_psycopg2(self):
        self.run_suite(python_with_wheel("newest"), "-m", "unittest", "test_django",
                       cwd=WORK / "python", DJANGO_DRIVER="psycopg2")


class PlainSqlTest(Suites, DatabaseTest):
    edition = "portable"


class InstallTest(DatabaseTest):
    def create_database(self):
        return Database(extension=False)

    def install(self, *command, **env):
        return self.database.run(*command, cwd=WORK / "python",
                                 env={**self.database.env, **ENV, **env})

    def edition(self):
        [(language, version)] = self.rows("""
            SELECT lanname, (SELECT extversion FROM pg_extension WHERE extname = 'article_upsert')
            FROM pg_proc JOIN pg_language l ON l.oid = prolang WHERE proname = 'upsert_sync'""")
        return version if language == "c" else "plain SQL"

    def test_the_command_installs_the_extension_and_updates_it(self):
        command = python_with_wheel("newest").with_name("article-upsert")
        version = run(SCRIPTS / "version").strip()
        for before in ("SELECT", "DROP EXTENSION article_upsert; "
                                 "CREATE EXTENSION article_upsert VERSION '0.1.0'"):
            self.connection.execute(before)
            self.assertIn(f"extension {version}", self.install(command, "install"))
            self.assertEqual(self.edition(), version)

    def test_every_way_installs_the_script_for_a_role_that_may_do_no_more(self):
        python, node = python_with_wheel("newest"), node_project()
        role = self.database.name
        self.connection.execute(f"CREATE ROLE {role} LOGIN")
        for way in (*((python, "migrate.py", name) for name in ("django", "alembic", "psycopg")),
                    *(("node", node / "dist/migrate.js", name)
                      for name in ("pg", "postgres", "drizzle", "prisma")),
                    (*PSQL, "-f", node / "node_modules/article-upsert/install.sql")):
            with self.subTest(way[-1]):
                self.connection.execute(f"""DROP SCHEMA IF EXISTS {role} CASCADE;
                                            CREATE SCHEMA AUTHORIZATION {role}""")
                self.install(*way, PGUSER=role)
                self.assertEqual(self.edition(), "plain SQL")

    def test_a_database_keeps_the_script_that_it_has(self):
        self.install(*PSQL, "-f", TOP / "article_upsert-portable.sql")
        command = python_with_wheel("newest").with_name("article-upsert")
        self.assertIn("plain-SQL edition", self.install(command, "install"))
        self.assertEqual(self.edition(), "plain SQL")


class PackagingTest(unittest.TestCase):
    def test_the_python_source_and_its_use_pass_mypy(self):
        tool(conda_python("newest"), "-m", "mypy", "--cache-dir", WORK / "mypy",
             cwd=TOP / "clients/python")
        tool(python_with_wheel("newest"), "-m", "mypy", "--strict", "--cache-dir", WORK / "mypy",
             "python/typed_use.py")

    def test_the_python_package_installs_from_a_git_url(self):
        repository = WORK / "repository"
        for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard",
                        "clients", "portable", ".gitignore", cwd=TOP).splitlines():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(TOP / name, repository / name)
        for command in ("init", "add .", "-c user.name=Test -c user.email=test commit -m Test"):
            tool("git", *command.split(), cwd=repository)
        python = new_environment("from-git", "newest")
        tool(python, "-m", "pip", "install", "--no-build-isolation",
             f"git+file://{repository}#subdirectory=clients/python")
        self.assertEqual(
            tool(python, "-c", "import article_upsert as a; print(a.install_sql(), end='')"),
            (node_project() / "node_modules/article-upsert/install.sql").read_text())

    def test_both_have_the_extensions_version(self):
        python = tomllib.loads((TOP / "clients/python/pyproject.toml").read_text())["project"]
        node = json.loads((TOP / "clients/node/package.json").read_text())
        self.assertEqual({python["version"], node["version"]}, {run(SCRIPTS / "version").strip()})
