"""A check that an installed, restored or upgraded extension does its job."""

import unittest

import psycopg

from .database import PSQL, Database
from .paths import EXAMPLES

ARTICLE = "SELECT external_key, slug, action FROM upsert_article_either_key"

# Each query, and the rows that it gives on those of examples/schema.sql.
FIRST_CALLS = {
    f"{ARTICLE}('feed-303', 'amber-notes', 'A')": [("feed-303", "amber-notes", "inserted")],
    f"{ARTICLE}('feed-101', 'blue-revised', 'B')": [("feed-101", "blue-revised", "updated")],
    f"{ARTICLE}('feed-303', 'blue-notes', 'B')": [("feed-303", "blue-notes", "updated")],
    f"{ARTICLE}('feed-101', 'blue-notes', 'B')": [("feed-101", "blue-notes", "updated")],
    "SELECT merge_config_key('school', 'display_settings', 'signageDesign', '1')":
        [({"editorDayCutover": "04:00", "signageDesign": 1},)],
    """SELECT action, id FROM upsert_row('articles', '{"slug": "green-notes", "title": "G"}',
                                         '{slug}')""": [("updated", "2")],
    """SELECT action, id FROM upsert_rows('articles', '[{"slug": "blue-notes"}]', '{slug}')""":
        [("unchanged", "1")],
    """CREATE TEMP TABLE stage AS SELECT text 'feed-202' AS external_key, text 'moss' AS slug;
       SELECT action, id FROM upsert_from('articles', 'stage', '{external_key,slug}')""":
        [("updated", "2")]}

TYPED_RESULT = "SELECT ord, action, (new).slug, (old).slug, changed FROM"
TYPED_CALLS = {
    f"""{TYPED_RESULT} upsert(NULL::articles, '{{"external_key": "feed-202", "slug": "moss"}}',
                              '{{external_key,slug}}')""":
        [(1, "updated", "moss", "green-notes", ["slug"])],
    f"""{TYPED_RESULT} upsert(NULL::articles, ARRAY(SELECT a FROM articles AS a ORDER BY id),
                              '{{slug}}')""":
        [(1, "unchanged", "blue-notes", None, None), (2, "unchanged", "green-notes", None, None)],
    f"""{TYPED_RESULT} upsert_sync(NULL::articles,
                                   '[{{"external_key": "feed-303", "slug": "blue-notes",
                                       "title": "A"}},
                                     {{"external_key": "feed-101", "slug": "green-notes"}}]',
                                   '{{external_key}}')""":
        [(1, "inserted", "blue-notes", None, None),
         (2, "updated", "green-notes", "blue-notes", ["slug"]),
         (None, "deleted", None, "green-notes", None)]}


def load_example_schema(database: Database, user: str = "postgres") -> None:
    database.run(*PSQL, "--username", user, "--file", EXAMPLES / "schema.sql")


def installed_version(connection: psycopg.Connection) -> str:
    return connection.execute(
        "SELECT extversion FROM pg_extension WHERE extname = 'article_upsert'").fetchone()[0]


def assert_results(test: unittest.TestCase, connection: psycopg.Connection,
                   calls: dict[str, list[tuple]]) -> None:
    """Undoes each call before it makes the next."""
    for query, expected in calls.items():
        with connection.transaction(force_rollback=True):
            cursor = connection.execute(query)
            cursor.nextset()
            test.assertEqual(cursor.fetchall(), expected, query)


def assert_main_job(test: unittest.TestCase, connection: psycopg.Connection) -> None:
    """Calls every function of the installed version, and leaves the rows as they are."""
    assert_results(test, connection, FIRST_CALLS)
    if installed_version(connection) != "0.1.0":
        assert_results(test, connection, TYPED_CALLS)
    with test.assertRaises(psycopg.IntegrityError) as caught:
        connection.execute(f"{ARTICLE}('feed-101', 'green-notes', 'B')")
    test.assertEqual(caught.exception.sqlstate, "23U01")
