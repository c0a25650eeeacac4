"""The ORM examples, each on an empty database, in a time zone east of UTC."""

import asyncio
import sys
import textwrap
from datetime import date, datetime, timezone
from decimal import Decimal

import asyncpg

from support import EXAMPLES, PSQL, Database, DatabaseTest

OUTPUT = """\
inserted ann@example.com
updated ann@example.com
inserted bob@example.com
updated ann@example.com
rejected 23U01
KeyConflict: Key (sso_id)=(sso-2) matches row (id)=(2), \
but key (email)=(ann@example.com) matches row (id)=(1).
"""
USERS = [
    (1, "sso-1", "ann@example.com", None, b"\x00\xff\\", 2**53 + 1 + 2 + 2,
     Decimal("12345678901234567890.0123456789"),
     datetime(2026, 3, 1, 0, 0, 0, 123456, timezone.utc), date(1990, 1, 1), "pro",
     ["a,b", 'say "hi"', "NULL"], '{"sizes": [1, 2], "theme": "dark"}'),
    (2, "sso-2", "bob@example.com", "Bob", None, 0, None, None, None, "free", [], None),
]
# Prisma's command line would report its use, and download a program that only migrations need.
OFFLINE = {"CHECKPOINT_DISABLE": "1", "PRISMA_SCHEMA_ENGINE_BINARY": "/bin/false",
           "npm_config_update_notifier": "false"}


class OrmTest(DatabaseTest):
    maxDiff = None

    def create_database(self):
        return Database(extension=False)

    def setUp(self):
        super().setUp()
        self.connection.execute(f"ALTER DATABASE {self.database.name} SET timezone = 'Asia/Tokyo'")

    def run_program(self, *command):
        return self.database.run(*command, cwd=EXAMPLES / self.example,
                                 env={**self.database.env, **OFFLINE, "TZ": "Asia/Tokyo"})

    def assert_example_works(self, *command):
        self.assertEqual(self.run_program(*command), OUTPUT)
        self.assertEqual(self.rows("""
            SELECT id, sso_id, email, name, avatar, credits, balance, seen_at, born, plan, tags,
                   prefs::text
            FROM users ORDER BY id"""), USERS)

    def credits(self):
        return self.value("SELECT credits FROM users WHERE email = 'bob@example.com'")


class DrizzleTest(OrmTest):
    example = "drizzle"

    def test_example(self):
        self.run_program("npm", "run", "build")
        self.assert_example_works("npm", "start", "--silent")


class PrismaTest(OrmTest):
    example = "prisma"

    def test_example(self):
        self.run_program(*PSQL, "--file", "prisma/migrations/0_users/migration.sql")
        self.run_program("npm", "run", "build")
        self.assert_example_works("npm", "start", "--silent")


class PythonOrmTest(OrmTest):
    def setUp(self):
        super().setUp()
        self.assert_example_works(sys.executable, "main.py")

    def run_python(self, program):
        return self.run_program(sys.executable, "-c", textwrap.dedent(program))


class DjangoTest(PythonOrmTest):
    example = "django"

    def test_raw_is_lazy_and_reads_from_a_replica_but_the_example_does_neither(self):
        output = self.run_python("""
            import django, settings
            from django.conf import settings as conf
            class Router:
                def db_for_read(self, model, **hints):
                    return "replica"
            replica = {**settings.DATABASES["default"],
                       "OPTIONS": {"options": "-c default_transaction_read_only=on"}}
            conf.configure(INSTALLED_APPS=["accounts"], DATABASE_ROUTERS=[Router()],
                           DATABASES={**settings.DATABASES, "replica": replica})
            django.setup()
            from accounts.models import User
            from upsert import upsert

            call = '''SELECT (new).* FROM upsert(
                NULL::users, '{"email": "bob@example.com", "credits": 100}', '{email}')'''
            User.objects.raw(call, using="default")
            try:
                list(User.objects.raw(call))
            except django.db.Error as error:
                print(error.__cause__.pgcode)
            upsert([User(email="bob@example.com", credits=1)], ["email"], [],
                   columns={"credits": "add"})
            print(upsert([], ["email"], []))""")
        self.assertEqual(output, "25006\n[]\n")
        self.assertEqual(self.credits(), 1)


class SqlAlchemyTest(PythonOrmTest):
    example = "sqlalchemy"

    def test_a_mixed_batch_updates_the_objects_of_the_session(self):
        output = self.run_python("""
            from sqlalchemy.orm import Session
            from models import User, engine
            from upsert import upsert

            with Session(engine) as session:
                bob = session.get(User, 2)
                results = upsert(session, [User(sso_id="sso-2", credits=1, prefs="text"),
                                           User(sso_id="sso-2", credits=2, prefs=[None]),
                                           User(sso_id="sso-2", name=None, tags=[])], ["sso_id"])
                print([result.row is bob for result in results], len(session.dirty))
                print(bob.credits, bob.prefs, bob.name)
                session.commit()""")
        self.assertEqual(output, "[True, True, True] 0\n2 [None] None\n")
        self.assertEqual(self.credits(), 2)


class ActiveRecordTest(OrmTest):
    example = "activerecord"

    def test_the_query_cache_swallows_a_repeated_call_but_not_the_examples(self):
        self.assert_example_works("ruby", "main.rb")
        output = self.run_program("ruby", "-r./user", "-e", """
            User.establish_connection(adapter: 'postgresql')
            User.connection.cache do
              2.times { User.find_by_sql(<<~SQL) }
                SELECT (new).* FROM upsert(NULL::users, '{"id": 2, "credits": 100}', '{id}',
                                           '{"columns": {"credits": "add"}}')
              SQL
              puts User.find(2).credits
              2.times do
                User.upsert_by(['id'], User.new(id: 2, credits: 1), columns: { credits: 'add' })
              end
              puts User.find(2).credits
            end""")
        self.assertEqual(output, "100\n102\n")
        self.assertEqual(self.credits(), 102)


class AsyncpgTest(DatabaseTest):
    def test_a_conflict_has_its_sqlstate_but_is_no_integrity_error(self):
        self.connection.execute("""CREATE TABLE t (a int UNIQUE, b int UNIQUE);
                                   INSERT INTO t VALUES (1, 1), (2, 2)""")

        async def call():
            connection = await asyncpg.connect(database=self.database.name)
            try:
                await connection.fetch("SELECT * FROM upsert(NULL::t, $1::jsonb, '{a,b}')",
                                       '{"a": 1, "b": 2}')
            finally:
                await connection.close()

        with self.assertRaises(asyncpg.PostgresError) as caught:
            asyncio.run(call())
        self.assertEqual(caught.exception.sqlstate, "23U01")
        self.assertNotIsInstance(caught.exception, asyncpg.IntegrityConstraintViolationError)
