"""The statements that the clients of a history send.

Each returns (action, id, external_key, slug, title, document) for every input row, with NULL for
what it cannot tell. A settings row poses as an article whose two keys are both its `kind`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from support.client import json_literal, literal


class Article(NamedTuple):
    id: int | None
    tenant: int
    external_key: str
    slug: str
    title: str
    document: frozenset | None


class Operation(NamedTuple):
    sql: str
    inputs: Sequence[Article]
    effect: str = "upsert"  # or "get or create", or "delete"
    is_call: bool = True


@dataclass
class Client:
    """Makes one client's operations. Each writes a value that no other does."""

    random: Random
    name: str
    tenants: Sequence[int]
    keys: int
    batch_sizes: range
    serial: int = 0

    def article(self) -> Article:
        self.serial += 1
        random = self.random
        return Article(None, random.choice(self.tenants or [0]), f"e{random.randrange(self.keys)}",
                       f"s{random.randrange(self.keys)}", f"{self.name}-{self.serial}",
                       frozenset([(self.name, self.serial)]))

    def familiar_article(self) -> Article:
        row = self.article()
        if self.random.random() < 0.97:
            row = row._replace(slug=row.external_key.replace("e", "s"), title="")
        return row._replace(document=frozenset()) if self.random.random() < 0.75 else row

    def setting(self) -> Article:
        row = self.article()
        return row._replace(slug=row.external_key, title="")

    def several(self, make: Callable[[], Article]) -> list[Article]:
        return [make() for _ in range(self.random.choice(self.batch_sizes))]

    def with_tenant(self, row: Article, fields: dict) -> dict:
        return {"tenant": row.tenant, **fields} if self.tenants else fields

    def article_fields(self, row: Article) -> dict:
        return self.with_tenant(row, {"external_key": row.external_key, "slug": row.slug,
                                      "title": row.title, "value": dict(row.document)})

    def setting_fields(self, row: Article) -> dict:
        return self.with_tenant(
            row, {"scope": "school", "kind": row.slug, "value": dict(row.document)})

    def key_list(self, *keys: str) -> str:
        return literal([f"tenant,{key}" if self.tenants else key for key in keys])

    def as_tenant(self, row: Article) -> str:
        return f"SET LOCAL stress.tenant = {row.tenant}; " if self.tenants else ""

    def where(self, row: Article, column: str, value: str | int) -> str:
        return " AND ".join(f"{name} = {literal(value)}"
                            for name, value in self.with_tenant(row, {column: value}).items())


Maker = Callable[[Client], Operation]

ARTICLE = "id, external_key, slug, title, value"
SETTING = "0, kind, kind, '', value"


def article_call(client: Client, function: str, data: str, options: str = "") -> str:
    return ("SELECT coalesce(error->>'code', action), coalesce(record->>'id', error->>'ids'),"
            " record->>'external_key', record->>'slug', record->>'title', record->'value'"
            f" FROM {function}('articles', {data}, {client.key_list('external_key', 'slug')},"
            f" return_columns => '{{*}}', {options or MERGE})")


def setting_call(client: Client, function: str, data: str) -> str:
    return ("SELECT action, 0, record->>'kind', record->>'kind', '', record->'value'"
            f" FROM {function}('school_configs', {data}, {client.key_list('scope,kind')},"
            f" return_columns => '{{*}}', {MERGE})")


MERGE = "merge => '{value}'"
KEEP = "insert_only => '{*}'"
REJECTING = f"{MERGE}, max_rejects => -1"


def upsert_article(client: Client) -> Operation:
    row = client.article()._replace(document=frozenset())
    if client.random.random() < 0.3:
        row = row._replace(title="a title that may be there already")
    return Operation(
        f"{client.as_tenant(row)}SELECT action, id, external_key, slug, title, NULL"
        f" FROM upsert_article_either_key('{row.external_key}', '{row.slug}', '{row.title}')",
        [row])


def upsert_row(client: Client) -> Operation:
    row = client.article()
    data = json_literal(client.article_fields(row))
    return Operation(article_call(client, "upsert_row", data), [row])


def get_or_create(client: Client) -> Operation:
    row = client.article()
    data = json_literal(client.article_fields(row))
    return Operation(article_call(client, "upsert_row", data, KEEP), [row], "get or create")


def upsert_rows(client: Client, make: Callable[[], Article] | None = None) -> Operation:
    rows = client.several(make or client.article)
    data = json_literal([client.article_fields(row) for row in rows])
    return Operation(article_call(client, "upsert_rows", data, REJECTING), rows)


def upsert_familiar_rows(client: Client) -> Operation:
    """After a run of mostly unchanged rows, a batch locks the next ones as it looks them up."""
    return upsert_rows(client, client.familiar_article)


def upsert_rows_after_write(client: Client) -> Operation:
    operation = upsert_rows(client)
    return operation._replace(sql=f"SELECT pg_current_xact_id(); {operation.sql}")


def get_or_create_rows(client: Client) -> Operation:
    rows = client.several(client.article)
    data = json_literal([client.article_fields(row) for row in rows])
    return Operation(article_call(client, "upsert_rows", data, f"{KEEP}, max_rejects => -1"), rows,
                     "get or create")


def upsert_from(client: Client) -> Operation:
    rows = client.several(client.article)
    data = json_literal([{"line": line, **client.article_fields(row)}
                         for line, row in enumerate(rows)])
    call = article_call(client, "upsert_from", "'staged'", f"{REJECTING}, order_by => 'line'")
    return Operation(f"SET LOCAL stress.staged = {data}; {call}", rows)


def insert(table: str, fields: dict, returning: str) -> str:
    return (f"INSERT INTO {table} ({', '.join(fields)})"
            f" VALUES ({', '.join(map(literal, fields.values()))})"
            f" RETURNING 'inserted', {returning}")


def insert_article(client: Client) -> Operation:
    row = client.article()
    return Operation(insert("articles", client.article_fields(row), ARTICLE), [row], is_call=False)


def update_article(client: Client) -> Operation:
    row = client.article()._replace(document=frozenset())
    return Operation(f"UPDATE articles SET slug = '{row.slug}', title = '{row.title}'"
                     f" WHERE {client.where(row, 'external_key', row.external_key)}"
                     f" RETURNING 'updated', {ARTICLE}", [row], is_call=False)


def delete_article(client: Client) -> Operation:
    row = client.article()
    return Operation(f"DELETE FROM articles WHERE {client.where(row, 'slug', row.slug)}"
                     f" RETURNING 'deleted', {ARTICLE}", [row], "delete", is_call=False)


def delete_many_articles(client: Client) -> Operation:
    """About half of them, so that batches keep finding new keys."""
    row = client.article()
    return Operation(f"DELETE FROM articles WHERE {client.where(row, 'id % 2', client.serial % 2)}"
                     f" RETURNING 'deleted', {ARTICLE}", [row] * client.keys, "delete",
                     is_call=False)


def merge_config_key(client: Client) -> Operation:
    row = client.setting()
    return Operation(
        f"{client.as_tenant(row)}SELECT NULL, 0, '{row.slug}', '{row.slug}', '',"
        f" merge_config_key('school', '{row.slug}', '{client.name}', '{client.serial}')", [row])


def merge_row(client: Client) -> Operation:
    row = client.setting()
    data = json_literal(client.setting_fields(row))
    return Operation(setting_call(client, "upsert_row", data), [row])


def merge_rows(client: Client) -> Operation:
    rows = client.several(client.setting)
    data = json_literal([client.setting_fields(row) for row in rows])
    return Operation(setting_call(client, "upsert_rows", data), rows)


def insert_setting(client: Client) -> Operation:
    row = client.setting()
    return Operation(insert("school_configs", client.setting_fields(row), SETTING), [row],
                     is_call=False)


def update_setting(client: Client) -> Operation:
    row = client.setting()
    return Operation(f"UPDATE school_configs SET value = value || {literal(dict(row.document))}"
                     f" WHERE {client.where(row, 'kind', row.slug)}"
                     f" RETURNING 'updated', {SETTING}", [row], is_call=False)


def delete_setting(client: Client) -> Operation:
    row = client.setting()
    return Operation(f"DELETE FROM school_configs WHERE {client.where(row, 'kind', row.slug)}"
                     f" RETURNING 'deleted', {SETTING}", [row], "delete", is_call=False)
