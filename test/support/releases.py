"""The released versions, and what a user's database may have built on each."""

import unittest
from typing import NamedTuple

import psycopg

from .database import Database
from .main_job import assert_main_job, assert_results, load_example_schema

UPDATE = "ALTER EXTENSION article_upsert UPDATE"

UPSERT_FROM = """upsert_from(regclass, regclass, text[], text[], text[], text[], text[], text[],
                             text, boolean, text[], bigint, text)"""
UPSERT_SYNC = 'upsert_sync(anyelement, "any", text[], jsonb)'


class Release(NamedTuple):
    """`dependents` would be dropped, or would stop an update, if a released object were replaced.

    `uses` are queries on them, with their rows.
    """

    version: str
    dependents: str
    uses: dict[str, list[tuple]]

    @property
    def creation(self) -> str:
        return f"CREATE EXTENSION article_upsert VERSION '{self.version}'"

    def add_dependents(self, database: Database) -> None:
        load_example_schema(database)
        with database.connect() as connection:
            connection.execute(self.dependents)

    def assert_works(self, test: unittest.TestCase, connection: psycopg.Connection) -> None:
        assert_main_job(test, connection)
        assert_results(test, connection, self.uses)


FIRST = Release("0.1.0", f"""
    CREATE VIEW blue_notes AS
    SELECT * FROM upsert_rows('articles', '[{{"slug": "blue-notes"}}]', '{{slug}}');

    CREATE FUNCTION retitle(slug text, title text) RETURNS upsert_result
    RETURN upsert_row('articles', jsonb_build_object('slug', slug, 'title', title), '{{slug}}');

    CREATE TABLE history OF upsert_result;
    INSERT INTO history TABLE blue_notes;
    CREATE TABLE results AS SELECT history AS result FROM history;

    REVOKE EXECUTE ON FUNCTION {UPSERT_FROM} FROM PUBLIC;""", {
    "SELECT action, id FROM blue_notes": [("unchanged", "1")],
    "SELECT action, record->>'title' FROM retitle('blue-notes', 'New')": [("updated", "New")],
    "SELECT action, id FROM history": [("unchanged", "1")],
    "SELECT (result).action FROM results": [("unchanged",)],
    "SELECT reloftype::regtype::text FROM pg_class WHERE relname = 'history'": [("upsert_result",)],
    f"SELECT has_function_privilege('public', '{UPSERT_FROM}', 'EXECUTE')": [(False,)]})

SECOND = Release("0.2.0", FIRST.dependents + f"""
    CREATE VIEW green_notes AS
    SELECT * FROM upsert(NULL::articles, '{{"slug": "green-notes"}}', '{{slug}}');

    CREATE FUNCTION keep_only(feed jsonb) RETURNS TABLE (action text, slug text)
    BEGIN ATOMIC
      SELECT action, (old).slug FROM upsert_sync(NULL::articles, feed, '{{slug}}');
    END;

    CREATE TABLE typed_history AS TABLE green_notes;

    REVOKE EXECUTE ON FUNCTION {UPSERT_SYNC} FROM PUBLIC;""", FIRST.uses | {
    "SELECT action, (new).id FROM green_notes": [("unchanged", 2)],
    """SELECT * FROM keep_only('[{"slug": "blue-notes"}]')""": [("deleted", "green-notes")],
    "SELECT action, (new).id FROM typed_history": [("unchanged", 2)],
    f"SELECT has_function_privilege('public', '{UPSERT_SYNC}', 'EXECUTE')": [(False,)]})

RELEASES = (FIRST, SECOND)
