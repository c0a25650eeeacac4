"""The functions on distributed and reference tables."""

import dataclasses
import json
import random
import re
import unittest
from functools import partial

import psycopg
from cluster import cluster
from models import operations, shapes
from stress import history
from support import DatabaseTest, wait_until
from support.client import together

DISTRIBUTE = "SELECT create_distributed_table('{table}', 'tenant');"
REPLICATE = "SELECT create_reference_table('{table}');"
DISTRIBUTED = shapes.TENANTS.plus(shapes.on_both(DISTRIBUTE))
REFERENCE = shapes.Shape(shapes.tables() + shapes.on_both(REPLICATE))

ITEMS = """
    CREATE TABLE {table} (
      tenant int NOT NULL, code text, email text, phone text, name text NOT NULL DEFAULT '-',
      tags text[], attrs jsonb, born date, weight float8, gone bool NOT NULL DEFAULT false,
      UNIQUE (tenant, code), UNIQUE (tenant, phone)) {storage};
    CREATE UNIQUE INDEX ON {table} (tenant, lower(email)) WHERE NOT gone;"""
PARTITIONS = """
    CREATE TABLE items_low PARTITION OF items FOR VALUES FROM (MINVALUE) TO (2);
    CREATE TABLE items_high PARTITION OF items DEFAULT;"""
KEYS = """'{"tenant,code","tenant,email"}'"""


def setUpModule():
    global DATABASE
    DATABASE = unittest.enterModuleContext(cluster())


class CitusTest(DatabaseTest):
    def setUp(self):
        self.connection = self.enterContext(DATABASE.connect(prepare_threshold=None))
        self.execute("DROP SCHEMA IF EXISTS t CASCADE; CREATE SCHEMA t;"
                     "SET search_path = t, public; SET stress.tenant = 7")

    def execute(self, statements):
        self.connection.execute(statements)

    def create_items(self, placement=DISTRIBUTE, tenant="int"):
        self.execute((ITEMS + placement).format(table="items", storage="")
                     .replace("tenant int", f"tenant {tenant}"))

    def upsert(self, **fields):
        return self.value(f"SELECT action FROM upsert_row('items', %s, {KEYS})",
                          [json.dumps(fields)])

    def remote_commands(self, query, parameters=None):
        """The shards and the text of what a query sends to other nodes."""
        commands = []
        self.connection.add_notice_handler(lambda notice: commands.append(notice.message_primary))
        self.execute("SET citus.log_remote_commands = on")
        self.connection.execute(query, parameters)
        self.execute("RESET citus.log_remote_commands")
        return set(re.findall(r"items_(\d+)", " ".join(commands))), commands


class FixedFunctionsTest(CitusTest):
    def check_main_job(self, shape):
        self.execute(shape.definition)
        call = "SELECT id, external_key, slug, action FROM upsert_article_either_key(%s, %s, %s)"
        [(blue, *_)] = self.rows(call, ["e1", "blue", "a"])
        self.assertEqual(self.rows(call, ["e2", "green", "a"])[0][3], "inserted")
        for external_key, slug, title, action in [
                ("e1", "blue", "a", "unchanged"), ("e1", "blue", "b", "updated"),
                ("e1", "revised", "b", "updated"), ("e3", "revised", "b", "updated")]:
            self.assertEqual(self.rows(call, [external_key, slug, title]),
                             [(blue, external_key, slug, action)])
        with self.assertSqlstate("23U01"):
            self.rows(call, ["e3", "green", "c"])

        save = "SELECT merge_config_key('school', 'display', %s, '1')"
        self.assertEqual(self.value(save, ["a"]), {"a": 1})
        self.assertEqual(self.value(save, ["b"]), {"a": 1, "b": 1})

    def test_distributed_tables_take_the_tenant_from_its_default(self):
        self.check_main_job(DISTRIBUTED)
        self.execute("SET stress.tenant = 8")
        self.assertEqual(self.value("SELECT merge_config_key('school', 'display', 'c', '1')"),
                         {"c": 1})

    def test_reference_tables(self):
        self.check_main_job(REFERENCE)


class RoutingTest(CitusTest):
    def test_a_single_call_touches_one_shard_and_locks_no_table(self):
        self.create_items()
        for fields in ('"email": "a"', '"email": "a", "name": "x"', '"email": "b"'):
            shards, commands = self.remote_commands(
                f"""SELECT upsert_row('items', '{{"tenant": 1, "code": "c", {fields}}}', {KEYS})""")
            self.assertEqual(len(shards), 1)
            self.assertNotRegex(" ".join(commands), r"(?i)\block\b")

    def load_tenants(self, tenants, name, kind):
        """Each result must be its input's row. Returns how many statements the shards got."""
        tenant = f"md5((n % {tenants})::text)" if kind == "uuid" else f"n % {tenants}"
        _, commands = self.remote_commands(f"""
            CREATE TEMPORARY TABLE results AS
            SELECT ord, (new).code FROM upsert(NULL::items, (
              SELECT jsonb_agg(jsonb_build_object('tenant', {tenant},
                'code', n, 'email', n, 'name', '{name}', 'tags', ARRAY[n]) ORDER BY n)
              FROM generate_series(1, 300) n), {KEYS})""")
        self.assertEqual(self.value("SELECT count(*) FROM results WHERE code = ord::text"), 300)
        self.assertEqual(self.rows("SELECT name, count(*) FROM items GROUP BY 1"), [(name, 300)])
        self.execute("DROP TABLE results")
        return sum("items_" in command for command in commands)

    def test_a_batch_takes_a_few_statements_for_each_shard(self):
        for kind in "int", "bigint", "text", 'text COLLATE "POSIX"', "varchar(40)", "uuid":
            with self.subTest(kind):
                self.create_items(tenant=kind)
                for name in "ab":
                    self.assertLessEqual(self.load_tenants(100, name, kind), 3 * 8)
                self.execute("DROP TABLE items")

    def test_tenants_of_other_types_take_a_few_statements_each(self):
        self.create_items(tenant="numeric")
        for name in "ab":
            self.assertLessEqual(self.load_tenants(20, name, "numeric"), 3 * 20)

    def test_a_shard_with_more_tenants_and_rows_than_one_statement_takes(self):
        self.create_items()
        for name in "ab":
            self.assertEqual(self.value(f"""
                SELECT count(*) FROM upsert(NULL::items, (
                  SELECT jsonb_agg(jsonb_build_object(
                    'tenant', CASE WHEN n % 2 = 0 THEN n ELSE n % 3 END, 'code', n,
                    'name', '{name}') ORDER BY n)
                  FROM generate_series(1, 8000) n), {KEYS})
                WHERE (new).code = ord::text"""), 8000)
            self.assertEqual(self.rows("SELECT name, count(*) FROM items GROUP BY 1"),
                             [(name, 8000)])

    def test_a_shard_that_is_split_during_a_batch_fails_it(self):
        """The rows of an INSERT into two shards would come back in another order."""
        self.create_items()
        shards = self.rows("""
            SELECT array_agg(n ORDER BY n) FROM generate_series(1, 200) AS n
            GROUP BY get_shard_id_for_distribution_column('items', n)
            ORDER BY min(get_shard_id_for_distribution_column('items', n))""")
        first, last = shards[0][0][0], shards[-1][0]
        rows = json.dumps([{"tenant": tenant, "code": "c"} for tenant in [first, *last]])

        def batch():
            with self.assertSqlstate("40001"):
                self.rows(f"SELECT * FROM upsert(NULL::items, %s::jsonb, {KEYS})", [rows])

        with DATABASE.connect() as holder, DATABASE.connect() as admin:
            def split():
                try:
                    wait_until(lambda: admin.execute("SELECT FROM citus_lock_waits").rowcount)
                    admin.execute("SELECT isolate_tenant_to_new_shard('t.items', %s::int,"
                                  " shard_transfer_mode => 'block_writes')", [last[1]])
                finally:
                    holder.execute("ROLLBACK")

            holder.execute(f"BEGIN; INSERT INTO t.items (tenant, code) VALUES ({first}, 'c')")
            together([batch, split])
        self.assertEqual(self.rows("TABLE items"), [])

    def test_a_batch_of_several_tenants_is_atomic(self):
        self.create_items()
        rows = [{"tenant": n, "code": "c", "name": "a" if n < 40 else None} for n in range(41)]
        with self.assertSqlstate("23502"):
            self.rows(f"SELECT * FROM upsert_rows('items', %s, {KEYS})", [json.dumps(rows)])
        self.assertEqual(self.value("SELECT count(*) FROM items"), 0)

    def test_the_distribution_column_is_required(self):
        self.create_items()
        for fields in ({"code": "c"}, {"tenant": None, "code": "c"}):
            with self.assertSqlstate("22004") as caught:
                self.upsert(**fields)
            self.assertIn('distribution column "tenant"', str(caught.exception))
        with self.assertSqlstate("42P10") as caught:
            self.rows("""SELECT upsert_row('items', '{"tenant": 1, "name": "a"}', '{name}')""")
        self.assertIn("lacks the distribution column", str(caught.exception))

    def test_a_scope_with_or_without_the_distribution_column(self):
        self.create_items()
        self.execute("INSERT INTO items (tenant, code, name) VALUES (1, 'a', 'x'), (1, 'b', 'y')")
        for scope, given in (({"tenant": 1, "name": "x", "born": None}, {}),
                             ({"name": "x"}, {"tenant": 1})):
            rows = [{**given, "code": code, "weight": len(scope)} for code in "ab"]
            for batches in ([rows], rows):
                with self.subTest(scope=scope, calls=len(batches)), \
                        self.connection.transaction(force_rollback=True):
                    self.assertEqual([outcome for data in batches for outcome, in self.rows(
                        f"""SELECT coalesce(error->>'code', action)
                            FROM upsert(NULL::items, %s::jsonb, {KEYS}, %s)""",
                        [json.dumps(data), json.dumps({"scope": scope, "max_rejects": 1})])],
                        ["updated", "23505"])

    def test_the_distribution_column_cannot_change(self):
        self.execute("CREATE TABLE prices (tenant numeric PRIMARY KEY);"
                     "SELECT create_distributed_table('prices', 'tenant');"
                     "INSERT INTO prices VALUES (1)")
        with self.assertSqlstate("0A000") as caught:
            self.rows("""SELECT upsert_row('prices', '{"tenant": 1.0}', '{tenant}')""")
        self.assertIn('cannot change distribution column "tenant"', str(caught.exception))

    def test_a_table_that_is_distributed_between_calls(self):
        self.create_items(placement="")
        self.assertEqual(self.upsert(tenant=1, code="c"), "inserted")
        self.execute(DISTRIBUTE.format(table="items"))
        self.assertEqual(self.upsert(tenant=1, code="c", email="a"), "updated")
        self.assertEqual(self.rows("SELECT code, email FROM items"), [("c", "a")])

    def test_session_settings_change_no_value(self):
        self.create_items()
        self.execute("SET DateStyle = 'SQL, DMY'; SET extra_float_digits = -5;"
                     "SET plan_cache_mode = force_generic_plan")
        for day in range(1, 10):
            self.upsert(tenant=1, code="c", email=str(day), born=f"2026-03-0{day}", weight=day / 7)
        self.execute("RESET DateStyle; RESET extra_float_digits; RESET plan_cache_mode")
        self.assertEqual(self.rows("SELECT born::text, weight FROM items"), [("2026-03-09", 9 / 7)])

    def test_copies_of_a_reference_table_stay_equal_where_their_ctids_differ(self):
        self.create_items(REPLICATE)
        self.execute("""SELECT run_command_on_workers(format($$DO $do$ BEGIN
              INSERT INTO t.items_%s (tenant) VALUES (0); DELETE FROM t.items_%1$s; END $do$ $$,
              shardid)) FROM pg_dist_shard WHERE logicalrelid = 'items'::regclass""")
        for name in "ab":
            self.rows(f"SELECT upsert_rows('items', %s, {KEYS})",
                      [json.dumps([{"tenant": 1, "code": n, "name": name} for n in "xy"])])
        self.upsert(tenant=1, code="x", name="c")

        def on_each_copy(value):
            return [result for result, in self.rows(f"""
                SELECT result FROM run_command_on_placements(
                  'items', 'SELECT string_agg({value}, '' '' ORDER BY code) FROM %s')""")]

        self.assertGreater(len(set(on_each_copy("ctid::text"))), 1)
        self.assertEqual(on_each_copy("code || name"), ["xc yb"] * 3)

    def test_a_row_stays_locked_where_citus_sees_no_transaction(self):
        self.execute(DISTRIBUTED.definition + "SET citus.function_opens_transaction_block = off;"
                     "SELECT merge_config_key('s', 'k', 'a', '1')")
        _, commands = self.remote_commands("SELECT merge_config_key('s', 'k', 'a', '2')")
        self.assertRegex(" ".join(commands), r"(?s)BEGIN.*FOR NO KEY UPDATE.*UPDATE.*COMMIT")


class SameAsOneServerTest(CitusTest):
    """Random batches do to a Citus table what single calls do to a local one."""

    def check(self, seed):
        dice = random.Random(seed)
        self.execute(ITEMS.format(table="local", storage=""))
        result = "coalesce(error->>'code', action), record"
        options = f"{KEYS}, merge => '{{attrs}}', return_columns => '{{*}}'"
        for _ in range(25):
            rows = [random_item(dice) for _ in range(dice.choice([1, 5, 60]))]
            expected = []
            for row in rows:
                try:
                    expected += self.rows(
                        f"SELECT {result} FROM upsert_row('local', %s, {options})",
                        [json.dumps(row)])
                except psycopg.Error as error:
                    expected.append((error.sqlstate, None))
            self.assertEqual(self.rows(
                f"SELECT {result} FROM upsert_rows('items', %s, {options}, max_rejects => -1)",
                [json.dumps(rows)]), expected)
        self.assertCountEqual(self.rows("TABLE items"), self.rows("TABLE local"))

    def check_upsert(self, seed):
        dice = random.Random(seed)
        self.execute(ITEMS.format(table="local", storage=""))
        call = """
            SELECT coalesce(error->>'code', action), to_jsonb(new), changed,
                   CASE WHEN error IS NULL THEN to_jsonb(old) END
            FROM upsert(NULL::{}, %s::jsonb, %s, %s)"""
        keys, seen = ["tenant,code", "tenant,email"], set()
        for _ in range(20):
            options = json.dumps({
                "columns": {"weight": "add", "tags": "union"}, "delete_when": {"op": "d"},
                "max_rejects": -1, **dice.choice([{}, {"soft_delete": "gone"}, {"insert": False},
                                                  {"lock_unchanged": False},
                                                  {"only_if": {"name": "a"}}])})
            rows = [{**random_item(dice), "weight": dice.randrange(2), "op": dice.choice("uuuud")}
                    for _ in range(dice.choice([1, 5, 40]))]
            expected = [self.rows(call.format("local"), [json.dumps(row), keys, options])[0]
                        for row in rows]
            self.assertEqual(self.rows(call.format("items"), [json.dumps(rows), keys, options]),
                             expected)
            seen |= {action for action, *_ in expected}
        self.assertCountEqual(self.rows("TABLE items"), self.rows("TABLE local"))
        self.assertLessEqual({"inserted", "updated", "deleted", "skipped", "unmatched"}, seen)

    def test_upsert_on_a_distributed_table(self):
        self.create_items()
        self.check_upsert(seed=4)

    def test_upsert_on_a_reference_table(self):
        self.create_items(REPLICATE)
        self.check_upsert(seed=5)

    def test_distributed_table(self):
        self.create_items()
        self.check(seed=1)

    def test_reference_table(self):
        self.create_items(REPLICATE)
        self.check(seed=2)

    def test_distributed_table_with_partitions(self):
        self.execute((ITEMS + PARTITIONS + DISTRIBUTE).format(
            table="items", storage="PARTITION BY RANGE (tenant)"))
        self.check(seed=3)


class SyncTest(CitusTest):
    def sync(self, table, rows, **options):
        return self.rows(f"""
            SELECT ord, coalesce(error->>'code', action), to_jsonb(new), changed,
                   CASE WHEN error IS NULL THEN to_jsonb(old) END
            FROM upsert_sync(NULL::{table}, %s::jsonb, {KEYS}, %s)""",
                         [json.dumps(rows), json.dumps(options)])

    def test_the_scope_must_give_the_distribution_column(self):
        self.create_items()
        for options in {}, {"scope": {"name": "a"}}, {"within": "tenant"}:
            with self.assertSqlstate("0A000") as caught:
                self.sync("items", [{"tenant": 1, "code": "a", "name": "a"}], **options)
            self.assertIn("scope", caught.exception.diag.message_hint)

    def test_a_sync_touches_one_shard_and_one_tenant(self):
        self.create_items()
        self.execute("""INSERT INTO items (tenant, code)
                        SELECT generate_series(1, 40), code FROM unnest('{a,b}'::text[]) AS code""")
        shards, _ = self.remote_commands(f"""
            SELECT upsert_sync(NULL::items, '[{{"code": "b", "name": "x"}}, {{"code": "c"}}]',
                               {KEYS}, '{{"scope": {{"tenant": 1}}}}')""")
        self.assertEqual(len(shards), 1)
        self.assertEqual(
            self.rows("SELECT tenant = 1, code, name, count(*) FROM items"
                      " GROUP BY 1, 2, 3 ORDER BY 1, 2"),
            [(False, "a", "-", 39), (False, "b", "-", 39), (True, "b", "x", 1),
             (True, "c", "-", 1)])

    def test_two_rows_swap_a_value_with_park(self):
        self.create_items()
        for phones in "12", "21":
            rows = [{"code": code, "phone": phone} for code, phone in zip("ab", phones)]
            self.sync("items", rows, scope={"tenant": 1}, park={"phone": None})
            self.assertEqual(self.value("SELECT string_agg(phone, '' ORDER BY code) FROM items"),
                             phones)

    def test_syncs_of_one_scope_never_leave_a_mixture(self):
        self.create_items()

        def client(name):
            with DATABASE.connect() as connection:
                for _ in range(15):
                    with connection.transaction():
                        connection.execute(
                            f"SELECT upsert_sync(NULL::t.items, %s::jsonb, {KEYS}, %s)",
                            [json.dumps([{"code": code, "name": name} for code in (name, "both")]),
                             json.dumps({"scope": {"tenant": 1}})])
                    self.assertEqual(connection.execute(
                        "SELECT count(*), count(DISTINCT name) FROM t.items WHERE tenant = 1"
                    ).fetchone(), (2, 1))

        together([partial(client, name) for name in "abcd"])

    def test_random_syncs_do_what_they_do_to_a_local_table(self):
        dice, seen = random.Random(6), set()
        self.create_items()
        self.execute(ITEMS.format(table="local", storage=""))
        for _ in range(40):
            tenant = dice.randrange(2)
            rows = [{**random_item(dice), "tenant": tenant, "code": f"c{code}", "gone": False}
                    for code in dice.sample(range(20), dice.choice([1, 10, 18]))]
            options = {"scope": {"tenant": tenant}, "max_rejects": -1, "max_deletes": -1,
                       **dice.choice([{}, {}, {"delete": False}, {"dry_run": True},
                                      {"duplicates": "last"}, {"results": "all"}])}
            expected = self.sync("local", rows, **options)
            self.assertEqual(self.sync("items", rows, **options), expected)
            seen |= {action for _, action, *_ in expected}
        self.assertCountEqual(self.rows("TABLE items"), self.rows("TABLE local"))
        self.assertLessEqual({"inserted", "updated", "deleted", "23U03", "23502"}, seen)

    def test_a_reference_table_is_refused(self):
        self.create_items(REPLICATE)
        with self.assertSqlstate("0A000"):
            self.sync("items", [{"code": "a"}], scope={"tenant": 1})


class RelatedTablesTest(CitusTest):
    TABLES = """
        CREATE TABLE {0}tags (tenant int, id bigserial, name text, PRIMARY KEY (tenant, id),
                              UNIQUE (tenant, name));
        CREATE TABLE {0}orders (tenant int, id bigserial, number text,
                                PRIMARY KEY (tenant, id), UNIQUE (tenant, number));
        CREATE TABLE {0}lines (tenant int, order_id bigint, sku text, qty int CHECK (qty > 0),
                               tag_id bigint, PRIMARY KEY (tenant, order_id, sku));"""
    REFERENCES = """
        ALTER TABLE {0}lines ADD FOREIGN KEY (tenant, order_id) REFERENCES {0}orders;
        ALTER TABLE {0}lines ADD FOREIGN KEY (tenant, tag_id) REFERENCES {0}tags"""
    CONTENTS = """
        SELECT o.tenant, number, sku, qty, name FROM {0}orders AS o
          LEFT JOIN {0}lines AS l ON (l.tenant, l.order_id) = (o.tenant, o.id)
          LEFT JOIN {0}tags AS g ON (g.tenant, g.id) = (l.tenant, l.tag_id)"""

    def create(self, prefix, **placements):
        self.execute(self.TABLES.format(prefix))
        for table, placement in placements.items():
            self.execute(placement.format(table=table))
        self.execute(self.REFERENCES.format(prefix))

    def save(self, prefix, rows, function="upsert", **options):
        lookup = {"tag_id": {"by": {"tenant": "tenant", "name": "tag"}, "missing": "insert"}}
        lines = {"table": f"{prefix}lines", "keys": "tenant,order_id,sku", "lookup": lookup}
        return self.rows(f"""
            SELECT ord, coalesce(error->>'code', action), changed, error->>'path'
            FROM {function}(NULL::{prefix}orders, %s::jsonb, '{{"tenant,number"}}', %s)""",
                         [json.dumps(rows), json.dumps({"children": {"lines": lines}, **options})])

    def test_tables_distributed_together_act_like_local_ones(self):
        dice, seen = random.Random(7), set()
        self.create("", tags=DISTRIBUTE, orders=DISTRIBUTE, lines=DISTRIBUTE)
        self.create("local_")
        for _ in range(30):
            rows = [{"tenant": tenant, "number": f"N{number}", "gone": dice.random() < 0.1,
                     "lines": [{"sku": sku, "qty": dice.choice([1] * 30 + [2] * 5 + [0]),
                                "tag": dice.choice([sku] * 9 + [str(dice.randrange(50))])}
                               for sku in "ABC" if dice.random() < 0.85]}
                    for tenant in range(3) for number in range(3) if dice.random() < 0.6]
            options = {"delete_when": "gone"}
            if dice.random() < 0.3:
                rows = [row for row in rows if row["tenant"] == 1]
                options = {"function": "upsert_sync", "scope": {"tenant": 1}, "max_deletes": -1,
                           "unknown_fields": "ignore"}
            expected = self.save("local_", rows, max_rejects=-1, **options)
            self.assertEqual(self.save("", rows, max_rejects=-1, **options), expected)
            self.assertCountEqual(self.rows(self.CONTENTS.format("")),
                                  self.rows(self.CONTENTS.format("local_")))
            seen |= {action for _, action, *_ in expected}
        self.assertLessEqual({"inserted", "updated", "unchanged", "deleted", "23514"}, seen)

    def test_children_in_a_reference_table_are_refused(self):
        self.create("", tags=REPLICATE, orders=REPLICATE, lines=REPLICATE)
        with self.assertSqlstate("0A000") as caught:
            self.save("", [{"tenant": 1, "number": "N1", "lines": [{"sku": "A"}]}], max_rejects=-1)
        self.assertIn("lines", str(caught.exception))
        self.assertEqual(self.rows("TABLE orders"), [])

    def test_children_spread_by_another_column_are_refused(self):
        self.create("", tags=REPLICATE, orders=REPLICATE,
                    lines="SELECT create_distributed_table('lines', 'sku')")
        with self.assertSqlstate("0A000") as caught:
            self.save("", [{"tenant": 1, "number": "N1", "lines": [{"sku": "A"}]}], max_rejects=-1)
        self.assertIn("lines", str(caught.exception))
        self.assertEqual(self.rows("TABLE orders"), [])


class TypesTest(CitusTest):
    def test_a_batch_finds_and_changes_values_of_any_type(self):
        self.execute("""
            CREATE TYPE mood AS ENUM ('calm', 'a "b", {c}'); CREATE TYPE pair AS (a int, b text);
            CREATE DOMAIN code AS varchar(4) CHECK (VALUE <> '')""")
        for column_type, *values in [
                ("text", "NULL", ' "\\{,} '), ('text COLLATE "POSIX"', "", "é"),
                ("char(3)", "a  ", "b  "), ("code", "a", "null"), ("mood", "calm", 'a "b", {c}'),
                ("numeric(4, 2)", "1.50", "NaN"), ("float8", "0.30000000000000004", "-Infinity"),
                ("bytea", "\\x00", "\\x5c22"), ("jsonb", '{"a": "\\""}', "null"),
                ("int4range", "[1,2)", "empty"),
                ("interval", "-1 days +02:00:00", "1 mon"), ("int[]", "{1,2}", "{{3},{4}}"),
                ("pair", "(1,a)", "(2,b)")]:
            with self.subTest(column_type):
                self.execute("DROP TABLE IF EXISTS items")
                self.execute(f"""
                    CREATE TABLE items (tenant int, k {column_type}, v {column_type},
                                        UNIQUE (tenant, k));
                    {DISTRIBUTE.format(table="items")}""")
                first, second = values
                row = f"(1, %s::text::{column_type}, %s::text::{column_type})::items"
                for rows in [(first, first), (second, second)], [(first, second), (second, None)]:
                    _, commands = self.remote_commands(
                        f"""SELECT upsert(NULL::items, ARRAY[{row}, {row}], '{{"tenant,k"}}')""",
                        [*rows[0], *rows[1]])
                    # More would mean that the set has failed, and its rows have gone singly.
                    self.assertLessEqual(sum("items_" in command for command in commands), 3)
                    self.assertCountEqual(
                        self.rows("SELECT concat(k), CASE WHEN num_nulls(v) = 0 THEN concat(v) END"
                                  " FROM items"), rows)


def random_item(dice):
    fields = {"code": f"c{dice.randrange(40)}",
              "email": dice.choice("eE") + str(dice.randrange(40)),
              "phone": dice.choice([None, str(dice.randrange(300))]),
              "name": dice.choice(["a", "b"] * 10 + [None]), "tags": [dice.choice("ab")],
              "attrs": {dice.choice("ab"): dice.randrange(2)}, "gone": dice.random() < 0.1}
    return {"tenant": dice.randrange(4),
            **{name: value for name, value in fields.items() if dice.random() < 0.7}}


class HistoryTest(unittest.TestCase):
    MIXES = "single calls", "batches", "saves"

    def check(self, mix, shape, *actions):
        history.check(DATABASE.connect, mix, 2000, shape, wanted=set(actions))

    def test_distributed_tables(self):
        for name in self.MIXES:
            with self.subTest(name):
                self.check(history.MIXES[name], DISTRIBUTED, "inserted", "updated")

    def test_reference_tables(self):
        # On Citus 13.2 a plain DELETE that races with any insert can miss the row in some copies.
        deletes = operations.delete_article, operations.delete_setting
        for name in self.MIXES:
            mix = history.MIXES[name]
            clients = [[maker for maker in makers if maker not in deletes]
                       for makers in mix.clients]
            with self.subTest(name), DATABASE.connect() as connection:
                self.check(dataclasses.replace(mix, clients=clients), REFERENCE, "updated")
                copies = connection.execute(f"""
                    SELECT result FROM run_command_on_placements('history.{mix.table}',
                      'SELECT string_agg(t::text, '' '' ORDER BY id) FROM %s t')""").fetchall()
                self.assertEqual(copies, copies[:1] * 3)


class ColumnarTest(CitusTest):
    def test_a_table_or_partition_that_is_no_heap_is_refused(self):
        self.execute("""
            CREATE EXTENSION IF NOT EXISTS citus_columnar;
            CREATE TABLE whole (k int PRIMARY KEY) USING columnar;
            CREATE TABLE parted (k int PRIMARY KEY) PARTITION BY LIST (k);
            CREATE TABLE recent PARTITION OF parted DEFAULT""")
        call = """SELECT action FROM upsert_row(%s, '{"k": 1}', '{k}')"""
        self.assertEqual(self.value(call, ["parted"]), "inserted")

        self.execute("CREATE TABLE old PARTITION OF parted FOR VALUES IN (0) USING columnar")
        for table in "whole", "parted":
            with self.assertSqlstate("0A000") as caught:
                self.value(call, [table])
            self.assertIn('access method "columnar"', caught.exception.diag.message_detail)
