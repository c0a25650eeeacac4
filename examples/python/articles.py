"""python3 articles.py    (psycopg 3; connects through the PG* variables)"""

import psycopg
from psycopg.rows import namedtuple_row
from psycopg.types.json import Jsonb

KEY_CONFLICT = "23U01"
ATTEMPTS = 5

SAVE = """
    SELECT action, (new).*
    FROM (SELECT %s::text AS external_key, %s::text AS slug, %s::text AS title) AS q,
         upsert(NULL::articles, q, '{external_key,slug}')"""
IMPORT = """
    SELECT action, (new).id, error
    FROM upsert(NULL::articles, %s::jsonb, '{external_key,slug}', '{"max_rejects": 10}')"""


def call(connection: psycopg.Connection, query: str, *parameters: object) -> list:
    """Runs a query in a transaction of its own, and again after a lost race (40001)."""
    attempt = 1
    while True:
        try:
            with connection.transaction():
                return connection.execute(query, parameters).fetchall()
        except psycopg.errors.SerializationFailure:
            if attempt == ATTEMPTS:
                raise
            attempt += 1


def save_article(connection: psycopg.Connection, external_key: str, slug: str, title: str) -> None:
    try:
        [article] = call(connection, SAVE, external_key, slug, title)
        print(article.action, article.id)
    except psycopg.IntegrityError as error:
        if error.diag.sqlstate != KEY_CONFLICT:
            raise
        print("ARTICLE_KEY_CONFLICT:", error.diag.message_detail)


def import_articles(connection: psycopg.Connection, articles: list[dict]) -> None:
    for result in call(connection, IMPORT, Jsonb(articles)):
        print(result.action, result.error["code"] if result.error else result.id)


with psycopg.connect(row_factory=namedtuple_row) as connection:
    connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    save_article(connection, "feed-101", "blue-revised", "Blue notes, revised")
    save_article(connection, "feed-101", "green-notes", "Blue or green")
    import_articles(connection, [
        {"external_key": "feed-303", "slug": "amber-notes", "title": "Amber notes"},
        {"external_key": "feed-303", "slug": "green-notes", "title": "Amber or green"},
    ])
