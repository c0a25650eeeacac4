"""upsert_sync under load: against other syncs, and beside plain writers and upsert."""

import json
from collections import Counter
from collections.abc import Callable
from functools import partial
from random import Random

import psycopg

from support import IS_PORTABLE, Database
from support.client import PATIENCE, Reply, json_literal, literal, must, scalar, send, together

from .settings import seeded

GROUPS = (1, 2, 3)
KEYS = range(12)
TABLE = """
    DROP TABLE IF EXISTS t;
    CREATE TABLE t (id serial PRIMARY KEY, grp int, k int, code int, v int,
                    UNIQUE (grp, k), UNIQUE (grp, code));
    -- Pauses inside the writes widen the races.
    CREATE OR REPLACE FUNCTION pause() RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS
      'BEGIN IF random() < 0.05 THEN PERFORM pg_sleep(0.001); END IF; RETURN true; END';
    ALTER TABLE t ADD CHECK (v IS NULL OR (v >= 0) = pause());"""

Step = Callable[[psycopg.Connection, Random], str]


def sync(connection: psycopg.Connection, random: Random, feed: Callable[[Random], list[list]],
         groups: tuple[int, ...], keys: list[str], whole: float = 0) -> Reply:
    """Syncs one group by `scope`, some of several by `within`, or sometimes the whole table."""
    options = {"park": {"code": None}, "max_deletes": -1}
    if random.random() < whole:
        groups = GROUPS
    elif len(groups) == 1:
        options["scope"] = {"grp": groups[0]}
    else:
        groups = tuple(random.sample(groups, random.randint(1, len(groups))))
        options["within"] = "grp"
    rows = [{"grp": group, "k": k, "code": code, "v": v}
            for group in groups for k, code, v in feed(random)]
    random.shuffle(rows)
    return send(connection, f"""SELECT count(*) FROM upsert_sync(NULL::t, {json_literal(rows)},
                                {literal(keys)}, {literal(options)})""")


def run_clients(database: Database, steps: list[Step], turns: int, random: Random) -> Counter:
    def run(step: Step, random: Random) -> Counter:
        with database.connect() as connection:
            must(connection, f"SET statement_timeout = '{PATIENCE}s'")
            must(connection, "SET deadlock_timeout = '50ms'")
            return Counter(step(connection, random) for _ in range(turns))

    return sum(together([partial(run, step, Random(random.random())) for step in steps]), Counter())


def racing_syncs(database: Database, turns: int, within: bool) -> Counter:
    """Every committed state of a group must be one of the feeds, and no call may fail."""
    def random_feed(random: Random) -> list[list]:
        keys = sorted(random.sample(KEYS, random.randint(1, len(KEYS))))
        codes = random.choice([keys, keys, random.sample(keys, len(keys))])
        return [[k, code, random.randrange(2)] for k, code in zip(keys, codes)]

    def step(connection: psycopg.Connection, random: Random) -> str:
        # Only `k` is a key here, so that the codes form chains and cycles but no conflicts.
        reply = sync(connection, random, lambda random: random.choice(feeds),
                     GROUPS if within else (random.choice(GROUPS),), keys=["grp,k"], whole=0.15)
        # The plain-SQL edition refuses the cycles.
        assert reply.code is None or IS_PORTABLE and reply.code == "0A000", reply.message
        for (state,) in must(connection, "SELECT json_agg(ARRAY[k, code, v] ORDER BY k)"
                                         " FROM t GROUP BY grp"):
            assert json.loads(state) in feeds, f"a mixture: {state}"
        return "syncs"

    must(database.connect(), TABLE)
    with seeded() as random:
        feeds = [random_feed(random) for _ in range(12)]
        return run_clients(database, [step] * 5, turns, random)


def syncs_and_writers(database: Database, turns: int, within: bool) -> Counter:
    """No call may fail but by a deadlock, and a row that left the scope must stay as it left."""
    moved: list[tuple] = []

    def outcome(name: str, reply: Reply) -> str:
        assert reply.code in (None, "40P01"), f"{name}: {reply.message}"
        return reply.code or name

    def feed(random: Random) -> list[list]:
        return [[k, k, random.randrange(2)] for k in random.sample(KEYS, random.randint(1, 8))]

    def syncer(connection: psycopg.Connection, random: Random) -> str:
        keys = random.choice([["grp,k"], ["grp,k", "grp,code"], ["grp,code", "grp,k"]])
        return outcome("syncs", sync(connection, random, feed, GROUPS[:1 + within], keys))

    def writer(connection: psycopg.Connection, random: Random) -> str:
        k = random.choice(KEYS)
        row = {"grp": 1, "k": k, "code": k, "v": 2}
        return outcome("other writes", send(connection, random.choice([
            f"INSERT INTO t (grp, k, code, v) VALUES (1, {k}, {k}, 2) ON CONFLICT DO NOTHING",
            f"UPDATE t SET v = v + 1 WHERE (grp, k) = (1, {k})",
            f"DELETE FROM t WHERE (grp, k) = (1, {k})",
            f"""SELECT FROM upsert(NULL::t, {literal(row)}, '{{"grp,k","grp,code"}}')"""])))

    def mover(connection: psycopg.Connection, random: Random) -> str:
        # It commits late, so that a sync often finds the row in scope and then waits for it.
        reply = send(connection, f"""
            WITH moved AS (UPDATE t SET grp = -id WHERE (grp, k) = (1, {random.choice(KEYS)})
                           RETURNING t)
            SELECT t FROM moved, pg_sleep(0.002 + 0 * (t).id)""")
        moved.extend(reply.rows)
        return outcome("rows moved out" if reply.rows else "other writes", reply)

    connection = database.connect()
    must(connection, TABLE)
    with seeded() as random:
        outcomes = run_clients(database, [syncer] * 2 + [writer] * 3 + [mover] * 2, turns, random)
        lost = set(moved) - set(must(connection, "SELECT t FROM t WHERE grp < 0"))
        assert not lost, f"written after they had left the scope: {sorted(lost)}"
        assert scalar(connection, "SELECT count(*) FROM t WHERE code IS DISTINCT FROM k") == "0"
    return outcomes
