from datetime import date, datetime

import django_models as m
from contract import KEYS, TOKYO, DatabaseCase, OrmContract
from django.core.files.base import ContentFile
from django.db import DatabaseError, connection, connections, models, transaction
from django.db.backends.postgresql.psycopg_any import DateRange

from article_upsert import KeyConflict
from article_upsert.django import sync_table, upsert


class DjangoTest(OrmContract, DatabaseCase):
    """Reads go to a replica, so each of these would fail if a call went there."""

    User, Note, Customer, Order, Line = m.User, m.Note, m.Customer, m.Order, m.Line
    Tag, OrderTag = m.Tag, m.OrderTag
    DriverError, Range, professional = DatabaseError, DateRange, m.Plan.PRO
    json_null = models.Value(None, models.JSONField())
    expression = {"credits": models.F("credits") + 1}
    upsert, sync = staticmethod(upsert), staticmethod(sync_table)

    def setUp(self):
        super().setUp()
        self.addCleanup(connections.close_all)

    def upsert_and_roll_back(self, model, row):
        with transaction.atomic():
            results = upsert(model, row, keys=KEYS)
            transaction.set_rollback(True)
        return results

    def create_products(self):
        self.observer.execute("CREATE EXTENSION IF NOT EXISTS hstore")
        with connection.schema_editor() as editor:
            editor.create_model(m.Product)

    def test_a_parent_can_be_an_instance_once_it_is_saved(self):
        ann = m.Customer.objects.create(email="ann")
        for field, value in (("customer", ann), ("customer", ann.pk), ("customer_id", ann.pk)):
            [result] = upsert(m.Order, {"number": "N1", field: value}, keys="number")
            self.assertEqual(result.new.customer, ann)
        with self.assertRaisesRegex(ValueError, "has not been saved"):
            upsert(m.Order, {"number": "N1", "customer": m.Customer()}, keys="number")
        for row in ({"customer": m.Tag(pk=9)}, {"customer": ann, "customer_id": 9}):
            with self.subTest(row), self.assertRaises(TypeError):
                upsert(m.Order, {"number": "N1", **row}, keys="number", unknown_fields="ignore")
        self.assertEqual(self.stored('SELECT "Customer" FROM app.orders'), [(ann.pk,)])

    def test_a_second_key_is_stored(self):
        upsert(m.User, {"email": "ann"}, keys=KEYS)
        upsert(m.User, {"email": "ann", "sso": "s1"}, keys=KEYS)
        upsert(m.User, {"email": "bob", "sso": "s2"}, keys=KEYS)
        with self.assertRaises(KeyConflict):
            upsert(m.User, {"email": "ann", "sso": "s2"}, keys=KEYS)

    def test_generated_fields_and_every_kind_of_default(self):
        self.create_products()
        [result] = upsert(m.Product, {"code": "A", "address": "::1",
                                      "extras": {'a"': "\\", "b": None}}, keys="code")
        product = result.new
        self.assertEqual((product.label, product.price, product.double, product.created),
                         ("", 10, 20, date.today()))
        self.assertEqual(self.stored("SELECT host(address), to_jsonb(extras) FROM app.products"),
                         [("::1", {'a"': "\\", "b": None})])
        with self.assertRaises(DatabaseError):
            upsert(m.Product, {"code": "A", "double": 2}, keys="code")
        with self.assertRaisesRegex(TypeError, "SQL of its own"):
            upsert(m.Product, {"code": "A", "shout": "hi"}, keys="code")
        with self.assertRaisesRegex(TypeError, "save the file first"):
            upsert(m.Product, {"code": "A", "manual": ContentFile(b"", "a.pdf")}, keys="code")

    def test_the_empty_string_is_no_key(self):
        self.create_products()
        upsert(m.Product, {"code": "", "barcode": "1"}, keys="barcode")
        for keys in (["code", "barcode"], "*", "products_code"):
            with self.subTest(keys), self.assertRaises(DatabaseError):
                upsert(m.Product, {"barcode": "2"}, keys=keys)
        self.assertEqual(self.stored("SELECT barcode FROM app.products"), [("1",)])

    def test_a_soft_delete_comes_back_though_its_mark_has_a_default(self):
        self.create_products()
        for codes in ("AB", "A", "AB"):
            sync_table(m.Product, [{"code": code} for code in codes], keys="code",
                       soft_delete="gone")
            self.assertEqual(self.stored("SELECT gone FROM app.products ORDER BY code"),
                             [(False,), (codes == "A",)])

    def test_a_composite_primary_key(self):
        order, tag = m.Order.objects.create(number="N1"), m.Tag.objects.create(name="gift")
        for place, action in ((1, "inserted"), (2, "updated")):
            [result] = upsert(m.OrderTag, {"order": order, "tag": tag, "place": place}, keys="pk",
                              returning="place")
            self.assertEqual((result.action, result.new.pk), (action, (order.pk, tag.pk)))

    def test_what_returning_leaves_out_is_deferred(self):
        upsert(m.User, {"email": "ann", "name": "Ann"}, keys=KEYS)
        [result] = upsert(m.UserProxy, {"email": "ann"}, keys=KEYS, returning="email")
        self.assertIsInstance(result.new, m.UserProxy)
        result.new.save()
        self.assertEqual(result.new.name, "Ann")
        self.assertEqual(self.stored("SELECT name FROM app.users"), [("Ann",)])

    def test_times_are_read_as_django_reads_them(self):
        with self.assertWarns(RuntimeWarning):
            upsert(m.User, {"email": "a", "seen": "2026-01-01 09:00",
                            "wall": datetime(2026, 1, 1, 9, tzinfo=TOKYO)}, keys=KEYS)
        self.assertEqual(self.stored("SELECT seen, wall FROM app.users"),
                         [(datetime(2026, 1, 1, 9, tzinfo=TOKYO), datetime(2026, 1, 1))])

    def test_a_model_of_several_tables_is_refused(self):
        with self.assertRaisesRegex(TypeError, "several tables"):
            upsert(m.Admin, {"email": "a"}, keys=KEYS)

    def test_using_chooses_the_database(self):
        with self.assertRaisesRegex(DatabaseError, "read-only"):
            upsert(m.User, {"email": "a"}, keys=KEYS, using="replica")
