"""However many calls a backend makes, its memory and its locks stay as they are."""

import psycopg

from .client import must, scalar, send
from .shapes import tables

WARM_UP = 1000
# Less than 16 bytes a call, the smallest allocation, from 16,384 calls on.
ALLOWED_GROWTH = 256 * 1024
MEMORY_LIMIT = 128 * 1024 * 1024

MEMORY = "SELECT sum(used_bytes) FROM pg_backend_memory_contexts"
LOCKS = "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()"

# Five calls a turn: inserts, updates, key changes and unchanged rows, through every function.
CALLS = """
    CREATE TABLE stage AS SELECT 'staged' || n AS external_key, 'staged' || n AS slug, '' AS title
      FROM generate_series(1, 2) AS n;
    CREATE PROCEDURE calls(first int, last int, commits boolean) LANGUAGE plpgsql AS $$
    BEGIN
      FOR n IN first .. last LOOP
        PERFORM upsert_article_either_key('e' || n, 's' || n, 'new');
        PERFORM upsert_row('articles', jsonb_build_object('external_key', 'old' || n,
          'slug', 'old' || n || repeat('+', n % 2), 'value', jsonb_build_object('n', n)),
          '{external_key,slug}', merge => '{value}');
        PERFORM merge_config_key('school', 'k' || n, 'key', to_jsonb(n));
        PERFORM FROM upsert_rows('articles', jsonb_build_array(
          jsonb_build_object('external_key', 'a' || n, 'slug', 'a' || n, 'title', ''),
          jsonb_build_object('external_key', 'b' || n, 'slug', 'b' || n, 'title', '')), '{*}');
        PERFORM FROM upsert_from('articles', 'stage', '{slug}');
        IF commits AND n % 100 = 0 THEN
          COMMIT;
        END IF;
      END LOOP;
    END $$;
    SELECT FROM upsert_from('articles', 'stage', '{slug}');"""

FAILING = {
    "SELECT upsert_article_either_key('e1', 's2', '')": "23U01",
    "SELECT merge_config_key('school', 'text', 'key', '1')": "22023",
    """SELECT upsert_row('articles', '{"slug": "s1", "titel": ""}', '{slug}')""": "42703",
    """SELECT upsert_row('articles', '{"slug": "s1", "external_key": "e2"}', '{slug}')""": "23505",
    """SELECT upsert_row('articles', '{"title": ""}', '{title}')""": "42P10",
    """SELECT upsert_rows('articles', '[{"slug": "s1"}, {"slug": "new"}]', '{slug}')""": "23502",
    """SELECT upsert_rows('articles', '[{"id": "x"}, {"id": "y"}]', '{id}', max_rejects => 1)""":
        "22P02"}


def grown(before: str, after: str, allowed: int = ALLOWED_GROWTH) -> int:
    growth = int(after) - int(before)
    assert growth <= allowed, f"memory grew by {growth:,} bytes"
    return growth


def prepare_calls(connection: psycopg.Connection, turns: int) -> None:
    must(connection, f"""{tables()} {CALLS}
        INSERT INTO articles (external_key, slug, title)
          SELECT 'old' || n, 'old' || n, '' FROM generate_series(1, {WARM_UP + turns}) AS n""")


def growth_over_calls(connection: psycopg.Connection, calls: int) -> int:
    """In many transactions. Returns bytes."""
    prepare_calls(connection, calls // 5)
    must(connection, f"CALL calls(1, {WARM_UP}, true)")
    before = scalar(connection, MEMORY)
    must(connection, f"CALL calls({WARM_UP + 1}, {WARM_UP + calls // 5}, true)")
    return grown(before, scalar(connection, MEMORY))


def growth_in_one_transaction(connection: psycopg.Connection, calls: int) -> tuple[int, int]:
    """Measured inside one statement, too. Returns bytes, and the number of locks held."""
    prepare_calls(connection, calls // 5)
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
    # PostgreSQL itself keeps the id of every subtransaction that wrote, until the commit.
    return grown(before, after, ALLOWED_GROWTH + 8 * calls), int(locks_after)


def growth_over_failures(connection: psycopg.Connection, calls: int) -> int:
    def fail(times: int) -> str:
        for _ in range(times // len(FAILING) + 1):
            for query, code in FAILING.items():
                reply = send(connection, query)
                assert reply.code == code, f"{query}\n{reply}"
        return scalar(connection, MEMORY)

    must(connection, f"""{tables()}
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
