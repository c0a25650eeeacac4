"""The base class of the tests that need a database."""

import contextlib
import unittest
from collections.abc import Iterator
from typing import Any

import psycopg

from .database import Database


class DatabaseTest(unittest.TestCase):
    """Gives each test a new `database` with the extension, and a `connection` to it."""

    def create_database(self) -> Database:
        """Override this to use a private server."""
        return Database()

    def setUp(self) -> None:
        self.database = self.enterContext(self.create_database())
        self.connection = self.database.connect()

    def rows(self, query: str, parameters: Any = None) -> list[tuple]:
        return self.connection.execute(query, parameters).fetchall()

    def value(self, query: str, parameters: Any = None) -> Any:
        [(value,)] = self.rows(query, parameters)
        return value

    @contextlib.contextmanager
    def assertSqlstate(self, sqlstate: str) -> Iterator[Any]:
        with self.assertRaises(psycopg.Error) as caught:
            yield caught
        self.assertEqual(caught.exception.sqlstate, sqlstate, caught.exception)
