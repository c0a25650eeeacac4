import asyncio
from datetime import datetime

import sqlalchemy as sa
import sqlalchemy_models as m
from contract import KEYS, TOKYO, DatabaseCase, OrmContract
from sqlalchemy import orm
from sqlalchemy.dialects.postgresql import Range
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from article_upsert.sqlalchemy import sync_table, upsert

LINES = {"lines": {"table": m.Line, "keys": "order_id,sku"}}


class Models(OrmContract):
    User, Note, Customer, Order, Line = m.User, m.Note, m.Customer, m.Order, m.Line
    Tag, OrderTag = m.Tag, m.OrderTag
    DriverError, Range, professional = sa.exc.DBAPIError, Range, m.Plan.professional
    json_null, expression = sa.JSON.NULL, {"credits": m.User.credits + 1}

    def upsert(self, *arguments, **options):
        return self.call(upsert, "commit", *arguments, **options)

    def sync(self, *arguments, **options):
        return self.call(sync_table, "commit", *arguments, **options)

    def upsert_and_roll_back(self, model, row):
        return self.call(upsert, "rollback", model, row, keys=KEYS)


class Blocking:
    driver = "psycopg"

    def setUp(self):
        super().setUp()
        self.engine = sa.create_engine(f"postgresql+{self.driver}://")
        self.addCleanup(self.engine.dispose)

    def call(self, function, ending, *arguments, **options):
        with orm.Session(self.engine, expire_on_commit=False) as session:
            results = function(session, *arguments, **options)
            getattr(session, ending)()
        return results


class PsycopgTest(Models, Blocking, DatabaseCase):
    pass


class Psycopg2Test(Models, Blocking, DatabaseCase):
    driver, loads_many = "psycopg2", False


class AsyncpgTest(Models, DatabaseCase):
    loads_many = False

    def setUp(self):
        super().setUp()
        self.loop = self.enterContext(asyncio.Runner())
        self.engine = create_async_engine("postgresql+asyncpg://")
        self.addCleanup(lambda: self.loop.run(self.engine.dispose()))

    def call(self, function, ending, *arguments, **options):
        async def call():
            async with AsyncSession(self.engine, expire_on_commit=False) as session:
                results = await function(session, *arguments, **options)
                await getattr(session, ending)()
            return results

        return self.loop.run(call())


class SessionTest(Blocking, DatabaseCase):
    def setUp(self):
        super().setUp()
        m.Base.metadata.create_all(self.engine)
        self.session = self.enterContext(orm.Session(self.engine))

    def loaded(self, instance):
        self.session.add(instance)
        self.session.flush()
        self.session.refresh(instance)
        return instance

    def test_schema_translate_map_holds_wherever_it_is_set(self):
        options = {"schema_translate_map": {"app": "tenant"}}
        sa.event.listen(self.session, "do_orm_execute",
                        lambda state: state.update_execution_options(**options))
        by_engine = self.enterContext(orm.Session(self.engine.execution_options(**options)))
        for email, session in (("a", self.session), ("b", by_engine)):
            upsert(session, m.User, {"email": email}, keys=KEYS)
            session.commit()
        self.assertEqual(self.stored("SELECT (SELECT count(*) FROM app.users), count(*) "
                                     "FROM tenant.users"), [(0, 2)])

    def test_schema_translate_map_holds_for_children(self):
        engine = self.engine.execution_options(schema_translate_map={"app": "tenant"})
        with orm.Session(engine) as session, session.begin():
            upsert(session, m.Order, {"number": "N1", "lines": [{"sku": "A"}]}, keys="number",
                   children=LINES)
        self.assertEqual(self.stored("SELECT sku FROM tenant.lines"), [("A",)])

    def test_a_session_that_splits_reads_from_writes_sees_a_write(self):
        engine = self.engine

        class Routing(orm.Session):
            def get_bind(self, mapper=None, clause=None, **others):
                return engine if isinstance(clause, sa.Update) else None

        with Routing() as session:
            self.assertEqual(upsert(session, m.Tag, {"name": "a"}, keys="name")[0].new.id, 1)

    def test_a_relationship_or_a_computed_attribute_is_refused(self):
        for model, row in ((m.Order, {"customer": m.Customer(id=1)}), (m.User, {"loud_name": "A"})):
            with self.subTest(row), self.assertRaisesRegex(TypeError, "is not a column"):
                upsert(self.session, model, {"id": 1, **row}, keys="id", unknown_fields="ignore")

    def test_a_loaded_object_is_the_result_and_is_up_to_date(self):
        ann = self.loaded(m.User(email="ann", name="Ann", credits=1))
        ann.action = "pending"
        [result] = upsert(self.session, m.User, {"email": "ann", "name": "Anna", "credits": 2},
                          keys=KEYS, returning="credits")
        self.assertIs(result.new, ann)
        self.assertEqual((ann.email, ann.action, ann.name, ann.loud_name, ann.credits),
                         ("ann", "pending", "Anna", "ANNA", 2))
        self.assertEqual(result.old.credits, 1)
        self.assertFalse(self.session.dirty)

        upsert(self.session, m.User, {"email": "ann", "credits": 3}, keys=KEYS, returning=[])
        self.assertEqual(ann.credits, 3)
        sync_table(self.session, m.User, [{"email": "ann", "credits": 4}], keys=KEYS, dry_run=True)
        self.assertEqual(ann.credits, 3)

    def test_a_loaded_relationship_follows_its_foreign_key(self):
        ann, bob = self.loaded(m.Customer(email="ann")), self.loaded(m.Customer(email="bob"))
        order = self.loaded(m.Order(number="N1", customer=ann))
        self.assertIs(order.customer, ann)
        upsert(self.session, m.Order, {"number": "N1", "customer_id": bob.id}, keys="number")
        self.assertIs(order.customer, bob)

    def test_loaded_children_follow_their_list(self):
        order = self.loaded(m.Order(number="N1", lines=[m.Line(sku="A", qty=1), m.Line(sku="B")]))
        first, _ = order.lines
        upsert(self.session, m.Order, {"number": "N1", "lines": [{"sku": "A", "qty": 2}]},
               keys="number", children=LINES)
        self.assertEqual((first.qty, order.lines), (2, [first]))

    def test_a_deleted_row_leaves_the_session(self):
        ann, bob = self.loaded(m.User(email="ann")), self.loaded(m.User(email="bob"))
        upsert(self.session, m.User, {"email": "ann", "op": "d"}, keys=KEYS,
               delete_when={"op": "d"})
        self.assertIsNone(self.session.get(m.User, ann.id))
        sync_table(self.session, m.User, [{"email": "cat"}], keys=KEYS)
        self.assertNotIn(bob, self.session)

    def test_single_table_inheritance(self):
        upsert(self.session, m.Person, {"name": "Ann"}, keys="name")
        [bob] = upsert(self.session, m.Manager, {"name": "Bob", "budget": 5}, keys="name")
        self.assertEqual((type(bob.new), bob.new.kind), (m.Manager, "manager"))
        self.session.expunge_all()
        [bob] = upsert(self.session, m.Person, {"name": "Bob"}, keys="name", returning="name")
        self.assertEqual((bob.action, type(bob.new), bob.new.budget), ("unchanged", m.Manager, 5))

        results = sync_table(self.session, m.Manager, [{"name": "Cat"}], keys="name")
        self.assertEqual([(result.new or result.old).name for result in results], ["Cat", "Bob"])
        with self.assertRaises(sa.exc.IntegrityError):
            upsert(self.session, m.Manager, {"name": "Ann"}, keys="name")

    def test_joined_inheritance_is_refused(self):
        with self.assertRaisesRegex(TypeError, "several tables"):
            upsert(self.session, m.Engineer, {"name": "Ann"}, keys="name")

    def test_a_version_counter_is_checked_and_raised(self):
        page = self.loaded(m.Page(path="/", body={}))
        results = upsert(self.session, m.Page, [{"path": "/", "body": {"n": n}, "version": 1}
                                                for n in (1, 2)], keys="path")
        self.assertEqual([result.action for result in results], ["updated", "stale"])
        page.body["n"] += 10
        self.session.commit()
        self.assertEqual(self.stored("SELECT body, version FROM app.pages"), [({"n": 11}, 3)])
        with self.assertRaises(sa.exc.DataError):
            upsert(self.session, m.Page, {"path": "/", "body": {}}, keys="path")

    def test_what_only_sqlalchemy_can_write_is_refused(self):
        for model, row in ((m.Page, {"path": "/", "shout": "hi"}), (m.Link, {"text": "t"}),
                           (m.Link, {"code": None}), (m.User, {"wall": datetime.now(TOKYO)})):
            with self.subTest(row), self.assertRaises((TypeError, ValueError)):
                upsert(self.session, model, row, keys="*")
