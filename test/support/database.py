"""A database that lives as long as one test or one run."""

import os
import subprocess
import uuid
from collections.abc import Mapping
from typing import Any

import psycopg

from .paths import TOP

PSQL = ("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=on")

# Whether databases get the plain-SQL edition in place of the extension.
IS_PORTABLE = os.environ.get("ARTICLE_UPSERT_EDITION") == "portable"
PORTABLE_SCRIPT = TOP / "article_upsert-portable.sql"
PORTABLE_HARNESS = TOP / "test/portable/harness.sql"


class Database:
    """A new database with the extension. As a context manager it drops itself.

    `server` holds the PGHOST, PGPORT and PGUSER of its server; by default the environment does.
    """

    def __init__(self, server: Mapping[str, str] = os.environ, extension: bool = True) -> None:
        self.name = f"test_{uuid.uuid4().hex[:12]}"
        self.env = {**os.environ, **server, "PGDATABASE": self.name}
        self._connections: list[psycopg.Connection] = []
        with connect(self.env, dbname="postgres") as admin:
            admin.execute(f"CREATE DATABASE {self.name}")
        if extension and IS_PORTABLE:
            self.run(*PSQL, "--file", PORTABLE_SCRIPT, "--file", PORTABLE_HARNESS)
        elif extension:
            with connect(self.env) as connection:
                connection.execute("CREATE EXTENSION article_upsert")

    def connect(self, **options: Any) -> psycopg.Connection:
        """Opens an autocommit connection, which drop() closes."""
        self._connections.append(connect(self.env, **options))
        return self._connections[-1]

    def run(self, *command: Any, **options: Any) -> str:
        """Runs a client program against this database and returns its output."""
        return run(*command, **{"env": self.env, **options})

    def drop(self) -> None:
        with connect(self.env, dbname="postgres") as admin:
            admin.execute(f"DROP DATABASE {self.name} WITH (FORCE)")
        for connection in self._connections:
            connection.close()

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *exception: object) -> None:
        self.drop()


def connect(env: Mapping[str, str], **options: Any) -> psycopg.Connection:
    defaults = {"host": env["PGHOST"], "port": env["PGPORT"], "user": env["PGUSER"],
                "dbname": env["PGDATABASE"], "autocommit": True}
    return psycopg.connect(**{**defaults, **options})


def run(*command: Any, **options: Any) -> str:
    """Returns a program's standard output. If it fails, the error shows all that it printed."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          **options)
    if done.returncode != 0:
        raise RuntimeError(f"{done.args} exited with {done.returncode}:\n"
                           f"{done.stdout}{done.stderr}")
    return done.stdout
