"""Tables as people really have them, where a bad plan or a full cache would cost many times more.

`size` multiplies the rows and the calls. The table is always called t.
"""

import json
import random
import re
from collections.abc import Iterator, Sequence

from cliff_runs import (HEADING, Cliff, Contender, after, batches, calls, cancelled, clients,
                        measure, open_transactions)

PEER = "ON CONFLICT"


def upsert_row(row: dict, key: str) -> str:
    return f"""SELECT id FROM upsert_row('t', '{json.dumps(row)}', '{{"{key}"}}')"""


def upsert_from(keys: str, source: str = "stage") -> str:
    return f"SELECT count(*) FROM upsert_from('t', '{source}', '{keys}')"


def on_conflict(columns: Sequence[str], key: str, rows: str) -> str:
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns
                        if name not in key.split(","))
    return (f"INSERT INTO t ({', '.join(columns)}) {rows} "
            f"ON CONFLICT ({key}) DO UPDATE SET {changes}")


def single_statements(rows: Sequence[dict], key: str) -> dict[str, list[str]]:
    """The rows hold numbers only."""
    return {"ours": [upsert_row(row, key) for row in rows],
            PEER: [on_conflict(list(row), key, f"VALUES ({', '.join(map(str, row.values()))})")
                   for row in rows]}


def single_calls(rows: Sequence[dict], key: str, **options: str) -> dict:
    return {name: calls(statements, **options)
            for name, statements in single_statements(rows, key).items()}


def from_stage(columns: Sequence[str], key: str, keys: str = "") -> dict:
    return {"ours": batches([upsert_from(keys or f'{{"{key}"}}')]),
            PEER: batches([on_conflict(columns, key, "TABLE stage")])}


def skewed_statistics(size: int) -> Iterator[Cliff]:
    rows = 20_000 * size
    yield Cliff(
        f"Two keys that begin with the tenant, analysed at one row each; {rows:,} rows for one",
        ["""CREATE TABLE t (tenant int, login text, email text, UNIQUE (tenant, login),
                            UNIQUE (tenant, email)) WITH (autovacuum_enabled = off)""",
         f"""CREATE TABLE stage AS SELECT 0 AS tenant, md5(n::text) AS login, n || '@a' AS email
             FROM generate_series(1, {rows}) AS n"""],
        "TRUNCATE t; INSERT INTO t SELECT n, n, n FROM generate_series(1, 5000) AS n; ANALYZE t",
        from_stage(["tenant", "login", "email"], "tenant,login", "{*}"))
    yield Cliff(
        f"A key that was all NULL, beside an index on its first column; {rows:,} rows",
        ["""CREATE TABLE t (source int, ext text, v int, UNIQUE (source, ext))
              WITH (autovacuum_enabled = off);
            CREATE INDEX ON t (source)""",
         f"""CREATE TABLE stage AS SELECT 0 AS source, md5(n::text) AS ext, n AS v
             FROM generate_series(1, {rows}) AS n"""],
        "TRUNCATE t; INSERT INTO t (v) SELECT generate_series(1, 5000); ANALYZE t",
        from_stage(["source", "ext", "v"], "source,ext"))


def no_index(size: int) -> Iterator[Cliff]:
    rows = 5000 * size
    yield Cliff(
        f"No index, under the table lock; {rows:,} rows into {20 * rows:,}, half of them new",
        ["CREATE TABLE t (k int, v int) WITH (autovacuum_enabled = off)",
         f"CREATE TABLE stage AS SELECT 40 * v AS k, v FROM generate_series(0, {rows - 1}) AS v"],
        fill(20 * rows),
        {"ours": batches([f"SET article_upsert.locking = 'table'; {upsert_from('{k}')}"]),
         "MERGE": batches(["""MERGE INTO t USING stage s ON t.k = s.k
                              WHEN MATCHED THEN UPDATE SET v = s.v
                              WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.v)"""])})


def partitioned(method: str, count: int, columns: str = "v int") -> list[str]:
    """The values of `part` from 0 to count - 1 all have a partition."""
    bounds = {"LIST": "IN ({0})", "RANGE": "FROM ({0}) TO ({0} + 1)",
              "HASH": f"WITH (MODULUS {count}, REMAINDER {{0}})"}[method]
    return [f"""CREATE TABLE t (part int, k int, {columns}, PRIMARY KEY (part, k))
                PARTITION BY {method} (part)""",
            *(f"""CREATE TABLE t_{n} PARTITION OF t FOR VALUES {bounds.format(n)}
                  WITH (autovacuum_enabled = off)""" for n in range(count))]


def two_levels(count: int) -> list[str]:
    return [partitioned("LIST", 0)[0],
            *(f"CREATE TABLE t_{n} PARTITION OF t FOR VALUES IN ({n}) PARTITION BY HASH (k)"
              for n in range(count)),
            *(f"""CREATE TABLE t_{n}_{m} PARTITION OF t_{n}
                  FOR VALUES WITH (MODULUS 8, REMAINDER {m}) WITH (autovacuum_enabled = off)"""
              for n in range(count) for m in range(8))]


def fill_partitions(count: int, rows_each: int = 10) -> str:
    return f"""DELETE FROM t; INSERT INTO t (part, k)
               SELECT * FROM generate_series(0, {count - 1}) AS part,
                             generate_series(0, {rows_each - 1}) AS k"""


def updates(parts: int, count: int) -> list[dict]:
    choices = random.Random(1)
    return [{"part": choices.randrange(parts), "k": choices.randrange(10), "v": n}
            for n in range(count)]


def partitions(size: int) -> Iterator[Cliff]:
    for name, tables, parts in [
            ("100 list partitions", partitioned("LIST", 100), 100),
            ("1,000 list partitions", partitioned("LIST", 1000), 1000),
            ("300 range partitions", partitioned("RANGE", 300), 300),
            ("300 hash partitions", partitioned("HASH", 300), 300),
            ("40 list partitions of 8 hash partitions", two_levels(40), 40)]:
        yield Cliff(f"{name}; one update in any", tables, fill_partitions(parts),
                    single_calls(updates(parts, 2000 * size), "part,k"))

    for name, touched in ("one", 1), ("all", 1000):
        rows = 20_000 * size
        stage = f"""CREATE TABLE stage AS SELECT n % {touched} AS part, n / {touched} AS k, n AS v
                    FROM generate_series(0, {rows - 1}) AS n ORDER BY md5(n::text)"""
        yield Cliff(f"1,000 list partitions; {rows:,} rows, half of them new, in {name}",
                    [*partitioned("LIST", 1000), stage],
                    fill_partitions(touched, rows // touched // 2),
                    from_stage(["part", "k", "v"], "part,k"))

    rows = [{"part": n, "k": 0, "v": 1} for n in range(60)]
    yield Cliff("500 partitions, one being truncated; first calls of 60 open transactions",
                partitioned("LIST", 500), fill_partitions(60),
                {name: open_transactions(statements, "TRUNCATE t_499")
                 for name, statements in single_statements(rows, "part,k").items()})

    choices = random.Random(1)
    rows = [{"part": row["part"], "k": row["k"],
             **{name: row["v"] for name in sorted(choices.sample("abcdef", choices.randint(1, 6)))}}
            for row in updates(128, 1000 * size)]
    yield Cliff("128 partitions; one update of any of six columns",
                partitioned("HASH", 128, ", ".join(f"{name} int" for name in "abcdef")),
                fill_partitions(128), single_calls(rows, "part,k"))

    yield Cliff("100 partitions; one update after another connection made a temporary function",
                partitioned("LIST", 100), fill_partitions(100),
                single_calls(updates(4, 300 * size), "part,k", meanwhile="""
                    CREATE FUNCTION pg_temp.f() RETURNS int RETURN 1; DROP FUNCTION pg_temp.f"""))


PLAIN = "CREATE TABLE t (k int PRIMARY KEY, v int, at timestamptz) WITH (autovacuum_enabled = off)"
PLAIN_STATE = "SELECT count(*), sum(hashtext(ROW(k, v)::text)) FROM t"


def fill(rows: int) -> str:
    return f"TRUNCATE t; INSERT INTO t (k) SELECT generate_series(0, {rows - 1}); ANALYZE t"


def planning(size: int) -> Iterator[Cliff]:
    policy = f"""
        CREATE TABLE grants AS SELECT n % 1000 AS k, n % 500 AS team
        FROM generate_series(1, {20_000 * size}) AS n;
        CREATE TABLE members AS SELECT n AS team, 'pg_monitor'::name AS member
        FROM generate_series(0, 499) AS n;
        ANALYZE grants, members;
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY teams ON t
        USING (k IN (SELECT k FROM grants JOIN members USING (team) WHERE member = current_user));
        GRANT ALL ON t, grants, members TO PUBLIC"""
    yield Cliff("A policy that joins two tables without indexes; one update",
                [PLAIN, policy], fill(1000),
                single_calls([{"k": n, "v": n} for n in range(30)], "k",
                             settings="SET ROLE pg_monitor"))

    rows = [{"k": n % 1000, "v": n} for n in range(3000 * size)]
    yield Cliff("plan_cache_mode = force_custom_plan; one update", [PLAIN], fill(1000),
                single_calls(rows, "k", settings="SET plan_cache_mode = force_custom_plan")
                | {"ours without it": single_calls(rows, "k")["ours"]})


TRIGGERS = {
    "An updated_at trigger": """
        CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN NEW.at := now(); RETURN NEW; END';
        CREATE TRIGGER tg BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION stamp()""",
    "An audit trigger": """
        CREATE TABLE audit (at timestamptz, what text, data jsonb);
        CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO audit VALUES (now(), TG_OP, to_jsonb(NEW)); RETURN NULL; END';
        CREATE TRIGGER tg AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION audit()""",
}


def json_batch(rows: Sequence[dict]) -> dict[str, str]:
    """ON CONFLICT sorts its rows, or overlapping batches would deadlock."""
    data = f"'{json.dumps(rows)}'"
    return {"ours": f"SELECT count(*) FROM upsert_rows('t', {data}, '{{k}}')",
            PEER: on_conflict(["k", "v"], "k", f"""
                SELECT k, v FROM jsonb_populate_recordset(NULL::t, {data}) ORDER BY k""")}


def overlapping_rows(choices: random.Random, keys: int = 1000) -> list[dict]:
    return [{"k": k, "v": choices.randrange(10**9)} for k in choices.sample(range(keys), 100)]


def triggers(size: int) -> Iterator[Cliff]:
    keys = random.Random(1).sample(range(40_000 * size), 20_000 * size)
    statements = [json_batch([{"k": k, "v": k} for k in keys[first:first + 1000]])
                  for first in range(0, len(keys), 1000)]
    for name, trigger in TRIGGERS.items():
        yield Cliff(f"{name}; 1,000 rows, half of them new", [PLAIN, trigger], fill(20_000 * size),
                    {who: batches([pair[who] for pair in statements]) for who in statements[0]},
                    PLAIN_STATE)

    def overlapping(who: str):
        return clients(4, 50 * size, lambda choices: json_batch(overlapping_rows(choices))[who])

    yield Cliff("An updated_at trigger; overlapping batches of 100 from 4 clients",
                [PLAIN, TRIGGERS["An updated_at trigger"]], fill(1000),
                {"ours": overlapping("ours"), PEER: overlapping(PEER),
                 "ours without it": after("ALTER TABLE t DISABLE TRIGGER tg", overlapping("ours"),
                                          "ALTER TABLE t ENABLE TRIGGER tg")},
                "SELECT count(v) FROM t")

    # With many new keys, a batch often waits for an insert while it holds rows of its own.
    def staged(statement: str):
        return clients(8, 10 * size, lambda choices: f"""
            CREATE TEMPORARY TABLE stage ON COMMIT DROP AS
            SELECT k, v FROM jsonb_populate_recordset(
              NULL::t, '{json.dumps(overlapping_rows(choices, 3000))}')
            UNION ALL SELECT generate_series(-20, -1), {choices.randrange(10**9)};
            {statement}""")

    yield Cliff("Overlapping batches of 120, each staged in a temporary table, from 8 clients",
                [PLAIN], fill(500),
                {"ours": staged(upsert_from("{k}")),
                 PEER: staged(on_conflict(["k", "v"], "k", "TABLE stage ORDER BY k"))},
                "SELECT max(k) > 2900 FROM t")


def shapes(size: int) -> Iterator[Cliff]:
    names, choices = [f"c{n}" for n in range(40)], random.Random(1)
    rows = [{"k": k, **{name: k + 1 for name in choices.sample(names, 10)}}
            for k in range(10_000 * size)]
    ours = batches(["SELECT count(*) FROM upsert_rows('t', (TABLE document), '{k}')"])
    values = ", ".join(f"coalesce({name}, 0)" for name in names)
    yield Cliff(
        f"40 columns with defaults; {len(rows):,} new rows that each give 10 at random",
        [f"CREATE TABLE t (k int PRIMARY KEY, {', '.join(f'{n} int DEFAULT 0' for n in names)})",
         f"CREATE TABLE document AS SELECT '{json.dumps(rows)}'::jsonb"], "TRUNCATE t",
        {"ours": ours,
         PEER: batches([on_conflict(["k", *names], "k", f"""
             SELECT k, {values} FROM jsonb_populate_recordset(NULL::t, (TABLE document))""")]),
         "ours without defaults": after(
             "ALTER TABLE t " + ", ".join(f"ALTER {name} DROP DEFAULT" for name in names), ours,
             "ALTER TABLE t " + ", ".join(f"ALTER {name} SET DEFAULT 0" for name in names))},
        f"SELECT count(*), sum(hashtext(ROW(k, {values})::text)) FROM t")

    yield Cliff(
        "Keys of 100 kB; the end of a statement_timeout of 500 ms",
        ["CREATE TABLE t (k text PRIMARY KEY, v int)",
         """CREATE TABLE stage AS SELECT repeat('x', 100000) || md5(n::text) AS k, n AS v
            FROM generate_series(1, 4000) AS n"""], "TRUNCATE t",
        {"ours": cancelled(upsert_from("{k}"), "500ms"),
         PEER: cancelled(on_conflict(["k", "v"], "k", "TABLE stage"), "500ms")})


def heavy_rows(size: int) -> Iterator[Cliff]:
    def cliff(name: str, rows: int, columns: dict[str, str], value: str, *more: str) -> Cliff:
        values = ", ".join(f"{value} AS {column}" for column in columns)
        return Cliff(
            f"{name}; {rows:,} rows, half of them new",
            ["""CREATE TABLE parents (id int PRIMARY KEY);
                INSERT INTO parents SELECT generate_series(0, 999)""",
             f"""CREATE TABLE t (k int PRIMARY KEY, {', '.join(map(' '.join, columns.items()))})
                 WITH (autovacuum_enabled = off)""", *more,
             f"""CREATE TABLE stage AS SELECT k, {values} FROM generate_series(1, {rows}) AS k
                 ORDER BY md5(k::text)"""],
            f"""TRUNCATE t; INSERT INTO t SELECT n, {values}
                FROM generate_series(1, {rows // 2}) AS n,
                  LATERAL (SELECT n + {rows} + 1) AS s (k)""",
            from_stage(["k", *columns], "k"))

    def columns(count: int, definition: str) -> dict[str, str]:
        return {f"c{n}": definition for n in range(count)}

    yield cliff("1,000 columns", 2000 * size, columns(1000, "int"), "k")
    yield cliff("20 more indexes", 5000 * size, columns(20, "int"), "k",
                *(f"CREATE INDEX ON t (c{n})" for n in range(20)))
    yield cliff("A changing unique column that is no key", 20_000 * size, columns(1, "int UNIQUE"),
                "k")
    yield cliff("Five foreign keys", 5000 * size, columns(5, "int REFERENCES parents"), "k % 1000")
    large = "(SELECT string_agg(md5((k * i)::text), '') FROM generate_series(1, 2000) AS i)"
    yield cliff("Toasted values of 64 kB", 300 * size, columns(1, "text"), large)

    def upsert(options: str) -> Contender:
        return batches([f"""SELECT count(*)
                            FROM upsert(NULL::t, 'stage'::regclass, '{{k}}', '{options}')"""])

    for name, options in ("all columns", "{}"), ("only the key", '{"returning": "k"}'):
        yield Cliff(
            f"Toasted values of 64 kB that stay; {300 * size:,} updates that return {name}",
            [f"""CREATE TABLE stage AS SELECT k, k AS v FROM generate_series(1, {300 * size}) AS k;
                 CREATE TABLE t (k int PRIMARY KEY, v int, body text);
                 INSERT INTO t SELECT k, 0, {large} FROM stage"""], "UPDATE t SET v = 0",
            {"ours": upsert(options), PEER: from_stage(["k", "v"], "k")[PEER]})


def report(work: re.Pattern, rounds: int, size: int, has_merge: bool) -> Iterator[str]:
    yield HEADING
    families = [skewed_statistics, partitions, planning, triggers, shapes, heavy_rows]
    for family in [no_index] * has_merge + families:
        for cliff in family(size):
            if work.search(cliff.name):
                yield from measure(cliff, rounds)
