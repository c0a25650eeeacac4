"""A check that an installed, restored or upgraded extension does its job."""

import unittest

import psycopg

from .database import PSQL, Database
from .paths import EXAMPLES


def load_example_schema(database: Database, user: str = "postgres") -> None:
    database.run(*PSQL, "--username", user, "--file", EXAMPLES / "schema.sql")


def assert_main_job(test: unittest.TestCase, connection: psycopg.Connection) -> None:
    """Calls all five functions on the rows of examples/schema.sql, and leaves those as they are."""
    article = "SELECT external_key, slug, action FROM upsert_article_either_key"
    calls = {
        f"{article}('feed-303', 'amber-notes', 'A')": ("feed-303", "amber-notes", "inserted"),
        f"{article}('feed-101', 'blue-revised', 'B')": ("feed-101", "blue-revised", "updated"),
        f"{article}('feed-303', 'blue-notes', 'B')": ("feed-303", "blue-notes", "updated"),
        f"{article}('feed-101', 'blue-notes', 'B')": ("feed-101", "blue-notes", "updated"),
        "SELECT merge_config_key('school', 'display_settings', 'signageDesign', '1')":
            ({"editorDayCutover": "04:00", "signageDesign": 1},),
        """SELECT action, id FROM upsert_row('articles', '{"slug": "green-notes", "title": "G"}',
                                             '{slug}')""": ("updated", "2"),
        """SELECT action, id FROM upsert_rows('articles', '[{"slug": "blue-notes"}]',
                                              '{slug}')""": ("unchanged", "1"),
        """CREATE TEMP TABLE stage AS SELECT text 'feed-202' AS external_key, text 'moss' AS slug;
           SELECT action, id FROM upsert_from('articles', 'stage', '{external_key,slug}')""":
            ("updated", "2"),
    }
    for query, expected in calls.items():
        with connection.transaction(force_rollback=True):
            cursor = connection.execute(query)
            cursor.nextset()
            test.assertEqual(cursor.fetchall(), [expected], query)
    with test.assertRaises(psycopg.IntegrityError) as caught:
        connection.execute(f"{article}('feed-101', 'green-notes', 'B')")
    test.assertEqual(caught.exception.sqlstate, "23U01")
