"""However many calls a backend makes, its memory and its locks stay as they are."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from models import orders
from models.shapes import tables
from support.client import json_literal, must, scalar, send

WARM_UP = 1000
# Less than 16 bytes a call, the smallest allocation, from 16,384 calls on.
ALLOWED_GROWTH = 256 * 1024
MEMORY_LIMIT = 128 * 1024 * 1024

# PostgreSQL itself notes each row that a transaction first writes and then changes, until its end.
MEMORY = "SELECT sum(used_bytes) FROM pg_backend_memory_contexts WHERE name <> 'Combo CIDs'"
LOCKS = "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()"

PROCEDURE = """
    CREATE TABLE stage AS SELECT 'staged' || n AS external_key, 'staged' || n AS slug, '' AS title
      FROM generate_series(1, 2) AS n;
    CREATE PROCEDURE calls(first int, last int, commits boolean) LANGUAGE plpgsql AS $$
    BEGIN
      FOR n IN first .. last LOOP
        {turn}
        IF commits AND n % 100 = 0 THEN
          COMMIT;
        END IF;
      END LOOP;
    END $$;
    SELECT FROM upsert_from('articles', 'stage', '{{slug}}');"""

# Five calls a turn: inserts, updates, key changes and unchanged rows, through five functions.
TURN = """
    PERFORM upsert_article_either_key('e' || n, 's' || n, 'new');
    PERFORM upsert_row('articles', jsonb_build_object('external_key', 'old' || n,
      'slug', 'old' || n || repeat('+', n % 2), 'value', jsonb_build_object('n', n)),
      '{external_key,slug}', merge => '{value}');
    PERFORM merge_config_key('school', 'k' || n, 'key', to_jsonb(n));
    PERFORM FROM upsert_rows('articles', jsonb_build_array(
      jsonb_build_object('external_key', 'a' || n, 'slug', 'a' || n, 'title', ''),
      jsonb_build_object('external_key', 'b' || n, 'slug', 'b' || n, 'title', '')), '{*}');
    PERFORM FROM upsert_from('articles', 'stage', '{slug}');"""

# Five calls of upsert, one for each form of input. The options of the first are never the same.
UPSERT_TURN = """
    PERFORM FROM upsert(NULL::articles,
      jsonb_build_object('external_key', 'old' || n, 'slug', 'old' || n || '+', 'title', 'new'),
      '{external_key,slug}', jsonb_build_object('only_if', jsonb_build_object('title',
        jsonb_build_array('', n::text)), 'columns', '{"title": "greatest"}'::jsonb));
    PERFORM FROM upsert(NULL::articles, format('[
        {"key": "a%1$s", "slug": "a%1$s", "title": "", "value": [1]}, {"slug": "\\u0000"},
        {"slug": "a%1$s", "value": [1, 2]}]', n), '{*}',
      '{"columns": {"value": "union"}, "rename": {"key": "external_key"}, "max_rejects": 1}');
    PERFORM FROM upsert(NULL::articles,
      (SELECT q FROM (SELECT 'b' || n AS external_key, 'b' || n AS slug, '' AS title) AS q),
      '{slug}', '{"returning": "id"}');
    PERFORM FROM upsert(NULL::articles,
      ARRAY(SELECT q FROM (VALUES ('a' || n, 'd'), ('b' || n, 'd')) AS q (slug, op)),
      '{slug}', '{"delete_when": {"op": "d"}}');
    PERFORM FROM upsert(NULL::articles, 'stage'::regclass, '{slug}',
      '{"lock_unchanged": false}');"""

# Five calls on related tables: a new order, a change, a batch with a reject, a sync and a delete.
RELATED_TURN = """
    PERFORM FROM upsert(NULL::orders, format('{"number": "N%1$s", "customer": "%1$s",
        "lines": [{"sku": "A"}, {"sku": "B"}], "tags": ["%1$s", "all"]}', n), '{number}', OPTIONS);
    PERFORM FROM upsert(NULL::orders, format('{"number": "N%s", "lines": [{"sku": "A", "qty": 2}]}',
                                             n), '{number}', OPTIONS);
    PERFORM FROM upsert(NULL::orders, format('[{"number": "N%1$s", "tags": ["all"]},
        {"number": "M%1$s", "lines": [{"sku": "A", "qty": 0}]}]', n), '{number}',
      OPTIONS || '{"max_rejects": 1}');
    PERFORM FROM upsert_sync(NULL::orders, format('[{"lines": [{"sku": "%s"}]}]', n), '{number}',
      OPTIONS || '{"scope": {"number": "synced"}}');
    PERFORM FROM upsert(NULL::orders, format('{"number": "N%s", "meta": {"gone": 1}}', n),
      '{number}', OPTIONS || '{"delete_when": "meta.gone"}');""".replace(
    "OPTIONS", f"{json_literal(orders.OPTIONS)}::jsonb")

FAILING = {
    "SELECT upsert_article_either_key('e1', 's2', '')": "23U01",
    "SELECT merge_config_key('school', 'text', 'key', '1')": "22023",
    """SELECT upsert_row('articles', '{"slug": "s1", "titel": ""}', '{slug}')""": "42703",
    """SELECT upsert_row('articles', '{"slug": "s1", "external_key": "e2"}', '{slug}')""": "23505",
    """SELECT upsert_row('articles', '{"title": ""}', '{title}')""": "42P10",
    """SELECT upsert_rows('articles', '[{"slug": "s1"}, {"slug": "new"}]', '{slug}')""": "23502",
    """SELECT upsert_rows('articles', '[{"id": "x"}, {"id": "y"}]', '{id}', max_rejects => 1)""":
        "22P02"}

FAILING_UPSERTS = {
    "SELECT upsert(NULL::int, '{}', '{slug}')": "42809",
    "SELECT upsert(NULL::articles, 1, '{slug}')": "42804",
    "SELECT upsert(NULL::articles, '[{', '{slug}')": "22P02",
    """SELECT upsert(NULL::articles, '{}', '{slug}', '{"colums": {}}')""": "22023",
    """SELECT upsert(NULL::articles, '{}', '{slug}', '{"columns": {"title": "add"}}')""": "42804",
    """SELECT upsert(NULL::articles, '{"slug": "s1", "title": "x"}', '{slug}',
                     '{"columns": {"title": "set_once"}}')""": "23U02",
    """SELECT upsert(NULL::articles, ARRAY(SELECT q FROM (VALUES ('s1'), ('new')) AS q (slug)),
                     '{slug}')""": "23502"}

FAILING_RELATED = {f"SELECT {call}": code for call, code in [
    (orders.call("upsert", {"number": "N", "lines": [{"sku": "A", "qty": 0}]}), "23514"),
    (orders.call("upsert", [{"number": "M"}, {"number": "N", "tags": ["a", "a"]}]), "23U03"),
    (orders.call("upsert_sync", [{"number": "N", "lines": None}]), "22004"),
    (orders.call("upsert", {}, children={"all": {"table": "tags", "keys": "id"}}), "42830"),
    (orders.call("upsert", {"number": "N", "customer": "nobody"},
                 lookup={"customer_id": {"by": {"email": "customer"}}}), "23503")]}


def grown(before: str, after: str, allowed: int = ALLOWED_GROWTH) -> int:
    growth = int(after) - int(before)
    assert growth <= allowed, f"memory grew by {growth:,} bytes"
    return growth


def prepare_calls(connection: psycopg.Connection, turn: str, turns: int) -> None:
    must(connection, f"""{tables()} {orders.TABLES} {PROCEDURE.format(turn=turn)}
        INSERT INTO articles (external_key, slug, title)
          SELECT 'old' || n, 'old' || n, '' FROM generate_series(1, {WARM_UP + turns}) AS n""")


def growth_over_calls(connection: psycopg.Connection, calls: int, turn: str = TURN) -> int:
    """In many transactions. Returns bytes."""
    prepare_calls(connection, turn, calls // 5)
    must(connection, f"CALL calls(1, {WARM_UP}, true)")
    before = scalar(connection, MEMORY)
    must(connection, f"CALL calls({WARM_UP + 1}, {WARM_UP + calls // 5}, true)")
    return grown(before, scalar(connection, MEMORY))


def growth_in_one_transaction(connection: psycopg.Connection, calls: int,
                              turn: str = TURN) -> tuple[int, int]:
    """Measured inside one statement, too. Returns bytes, and the number of locks held."""
    prepare_calls(connection, turn, calls // 5)
    must(connection, f"""
        CREATE FUNCTION after_calls(first int, last int, OUT memory bigint, OUT locks bigint)
        LANGUAGE plpgsql AS $$
        BEGIN
          CALL calls(first, last, false);
          memory := ({MEMORY});
          locks := ({LOCKS});
        END $$""")
    _, (before, locks_before), (after, locks_after) = must(connection, f"""
        SELECT memory, locks
        FROM (VALUES (1, 10), (11, {WARM_UP}), ({WARM_UP + 1}, {WARM_UP + calls // 5}))
          AS turns (first, last), after_calls(first, last)""")
    assert locks_after == locks_before, f"from {locks_before} locks to {locks_after}"
    # PostgreSQL itself keeps arrays of the subtransactions that wrote and of the combo CIDs.
    # A call on related tables has about five such subtransactions.
    per_call = 80 if turn == RELATED_TURN else 12
    return grown(before, after, ALLOWED_GROWTH + per_call * calls), int(locks_after)


def growth_over_failures(connection: psycopg.Connection, calls: int,
                         failing: dict[str, str] = FAILING) -> int:
    def fail(times: int) -> str:
        for _ in range(times // len(failing) + 1):
            for query, code in failing.items():
                reply = send(connection, query)
                assert reply.code == code, f"{query}\n{reply}"
        return scalar(connection, MEMORY)

    must(connection, f"""{tables()} {orders.TABLES}
        SET log_min_messages = fatal;
        INSERT INTO articles (external_key, slug, title) VALUES ('e1', 's1', ''), ('e2', 's2', '');
        INSERT INTO school_configs (scope, kind, value) VALUES ('school', 'text', '"text"')""")
    return grown(fail(WARM_UP), fail(calls))


def memory_after_field_sets(connection: psycopg.Connection, field_sets: int) -> int:
    """Each set of fields makes an insert and then an update. Returns bytes."""
    columns = range(max(field_sets.bit_length(), 20))
    must(connection, f"""
        CREATE TABLE wide (k int PRIMARY KEY, {", ".join(f"c{n} int" for n in columns)});
        SELECT count(upsert_row('wide', jsonb_build_object('k', k) || (
                 SELECT jsonb_object_agg('c' || n, value)
                 FROM generate_series(0, {columns[-1]}) AS n WHERE k & (1 << n) <> 0), '{{k}}'))
        FROM generate_series(1, 2) AS value, generate_series(1, {field_sets}) AS k""")
    assert scalar(connection, "SELECT count(*) FROM wide") == str(field_sets)
    size = int(scalar(connection, "SELECT sum(total_bytes) FROM pg_backend_memory_contexts"))
    assert size < MEMORY_LIMIT, f"the backend holds {size:,} bytes"
    return size


def peak_over_a_table(connection: psycopg.Connection, rows: int) -> int:
    """One call of upsert inserts, updates and deletes. Returns the backend's private bytes."""
    must(connection, f"""
        CREATE TABLE pages (k int PRIMARY KEY, title text, hits int);
        INSERT INTO pages SELECT k, 'Old', 1 FROM generate_series(1, {rows}, 4) AS k;
        CREATE TABLE visits AS
        SELECT k, 'Title ' || k AS title, 1 AS hits, k % 40 = 1 AS gone
        FROM generate_series(1, {rows}) AS k""")
    status = Path(f"/proc/{connection.info.backend_pid}/status")
    peak = 0
    with ThreadPoolExecutor() as pool:
        call = pool.submit(must, connection, """
            SELECT count(*), sum((new).hits) - sum((old).hits)
            FROM upsert(NULL::pages, 'visits'::regclass, '{k}',
                        '{"columns": {"hits": "add"}, "delete_when": {"gone": true}}')""")
        while not call.done():
            peak = max(peak, 1024 * int(re.search(r"RssAnon:\s*(\d+)", status.read_text())[1]))
            time.sleep(0.01)
    deleted = len(range(1, rows + 1, 40))
    assert call.result() == [(str(rows), str(rows - 2 * deleted))], call.result()
    assert peak < MEMORY_LIMIT, f"the backend held {peak:,} bytes"
    return peak
