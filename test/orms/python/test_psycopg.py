import asyncio
import enum
import os
from datetime import date, datetime, timezone

import psycopg
from contract import KEYS, Contract, DatabaseCase
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb
from psycopg.types.range import Range

from article_upsert.psycopg import sync_table, upsert

RENAMES = {"users": {"Nick Name": "nick"}, "customers": {"Mail": "email"},
           "orders": {"Customer": "customer_id"}, "lines": {"Order": "order_id", "Qty": "qty"},
           "tags": {"Label": "name"}, "order_tags": {"Order": "order_id", "Tag": "tag_id"}}


class PsycopgTest(Contract, DatabaseCase):
    User, Order, Line = "app.users", "app.orders", "app.lines"
    Customer, Tag, OrderTag = "app.customers", "app.tags", "app.order_tags"
    DriverError, Range, professional = psycopg.Error, Range, "professional"
    json_null, expression = Jsonb(None), {"credits": psycopg.sql.SQL("1")}
    loads_many = "LOADS_MANY" in os.environ

    def setUp(self):
        super().setUp()
        for table, names in RENAMES.items():
            for old, new in names.items():
                self.observer.execute(f'ALTER TABLE app.{table} RENAME "{old}" TO {new}')
        self.connection = self.enterContext(psycopg.connect(
            autocommit=True, row_factory=dict_row, cursor_factory=psycopg.RawCursor))

    def get(self, row, name):
        return row[name]

    def upsert(self, *arguments, **options):
        return upsert(self.connection, *arguments, **options)

    def sync(self, *arguments, **options):
        return sync_table(self.connection, *arguments, **options)

    def upsert_and_roll_back(self, table, row):
        with self.connection.transaction(force_rollback=True):
            return self.upsert(table, row, keys=KEYS)

    def test_the_drivers_adapters_and_casts_hold(self):
        moment = datetime(2026, 1, 1, 20, tzinfo=timezone.utc)
        plan = enum.IntEnum("Plan", "free professional").free
        psycopg.types.enum.register_enum(
            psycopg.types.enum.EnumInfo.fetch(self.observer, "app.plan"), self.connection,
            type(plan))
        self.upsert(self.User, {"email": "a", "wall": moment, "born": moment, "plan": plan,
                                "prefs": Jsonb([date(2000, 1, 1)], lambda _: '["own"]')}, keys=KEYS)
        self.assertEqual(self.stored("SELECT wall, born, plan, prefs FROM app.users"),
                         [(datetime(2026, 1, 2, 5), date(2026, 1, 2), "free", ["own"])])

    def test_a_tuple_is_not_stored_as_the_text_of_a_record(self):
        for prefs in ((1, 2), [(1, 2)]):
            with self.subTest(prefs), self.assertRaisesRegex(TypeError, "give a list"):
                self.upsert(self.User, {"email": "a", "prefs": prefs}, keys=KEYS)

    def test_a_name_stays_a_name(self):
        self.observer.execute('CREATE TABLE app."User.%s""; --" ("a%s""\\" int UNIQUE)')
        [result] = self.upsert('app."User.%s""; --"', {'a%s"\\': 1}, keys='a%s"\\',
                               returning='a%s"\\')
        self.assertEqual(result.new, {'a%s"\\': 1})
        with self.assertRaises(psycopg.errors.UndefinedObject):
            self.upsert("users, '[]', '{id}') --", [], keys="id")

    def test_a_row_of_nulls_is_a_row(self):
        [result] = self.upsert(self.User, {"email": "a"}, keys=KEYS, returning="name")
        self.assertEqual(result.new, {"name": None})

    def test_an_async_connection(self):
        async def save():
            async with await psycopg.AsyncConnection.connect() as connection:
                return await upsert(connection, self.User, {"email": "a"}, keys=KEYS)

        self.assertEqual(asyncio.run(save())[0].new["email"], "a")
        self.assertEqual(self.stored("SELECT email FROM app.users"), [("a",)])
