"""A very large document goes through each kind of merge, and comes out whole."""

import psycopg

from models.shapes import tables
from support.client import must, scalar

MEMBER_BYTES = 1000


def check(connection: psycopg.Connection, megabytes: int) -> None:
    members = megabytes * 1024 * 1024 // MEMBER_BYTES
    must(connection, f"""{tables()}
        ALTER TABLE school_configs ALTER value SET STORAGE EXTERNAL;
        CREATE TABLE large (LIKE school_configs INCLUDING STORAGE);
        INSERT INTO large
          SELECT 1, 'school', 'large', jsonb_object_agg(n, repeat('x', {MEMBER_BYTES}))
          FROM generate_series(1, {members}) AS n""")
    row = "jsonb_build_object('scope', scope, 'kind', kind, 'value', {})"
    keys = """'{"scope,kind"}', merge => '{value}', return_columns => '{}'"""
    calls = {
        f"upsert_row('school_configs', {row.format('value')}, {keys})": "inserted",
        f"upsert_from('school_configs', 'large', {keys})": "unchanged",
        f"""upsert_rows('school_configs', jsonb_build_array({row.format(
            "jsonb_build_object('1', NULL)")}), {keys})""": "updated"}
    for call, action in calls.items():
        assert scalar(connection, f"SELECT action FROM large, {call}") == action, call
    assert scalar(connection, """
        SELECT merge_config_key(scope, kind, 'new', '1') = value - '1' || '{"new": 1}'
        FROM large""") == "t"
