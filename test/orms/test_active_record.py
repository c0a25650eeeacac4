"""The Active Record example, in a time zone east of UTC."""

from datetime import date, datetime, timezone
from decimal import Decimal

from support import EXAMPLES, Database, DatabaseTest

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


class ActiveRecordTest(DatabaseTest):
    maxDiff = None

    def create_database(self):
        return Database(extension=False)

    def setUp(self):
        super().setUp()
        self.connection.execute(f"ALTER DATABASE {self.database.name} SET timezone = 'Asia/Tokyo'")
        self.output = self.ruby("main.rb")

    def ruby(self, *arguments):
        return self.database.run("ruby", *arguments, cwd=EXAMPLES / "activerecord",
                                 env={**self.database.env, "TZ": "Asia/Tokyo"})

    def run_with_models(self, program):
        return self.ruby("-r./user", "-e", f"""
            ActiveRecord::Base.establish_connection(adapter: 'postgresql')
            {program}""").splitlines()

    def test_the_example(self):
        self.assertEqual(self.output, OUTPUT)
        self.assertEqual(self.rows("""
            SELECT id, sso_id, email, name, avatar, credits, balance, seen_at, born, plan, tags,
                   prefs::text
            FROM users ORDER BY id"""), USERS)

    def test_the_query_cache_swallows_a_repeated_call_but_not_the_examples(self):
        self.assertEqual(self.run_with_models("""
            User.connection.cache do
              2.times { User.find_by_sql(<<~SQL) }
                SELECT (new).* FROM upsert(NULL::users, '{"id": 2, "credits": 100}', '{id}',
                                           '{"columns": {"credits": "add"}}')
              SQL
              puts User.find(2).credits
              2.times { User.upsert_by(['id'], { id: 2, credits: 1 }, columns: { credits: 'add' }) }
              puts User.find(2).credits
            end"""), ["100", "102"])

    def test_what_rails_does_on_a_save_is_done_or_refused(self):
        self.connection.execute("""CREATE TABLE posts (
            id serial PRIMARY KEY, slug text UNIQUE, type text, action text, likes int, due date,
            user_id bigint REFERENCES users, lock_version int NOT NULL DEFAULT 0,
            created_at timestamp NOT NULL, updated_at timestamp NOT NULL)""")
        self.assertEqual(self.run_with_models("""
            class Post < ActiveRecord::Base
              extend Upsert
              belongs_to :user
            end
            class Poll < Post; end
            def save(row, **options) = Poll.upsert_by(['slug'], { slug: 'a', **row }, **options)[0]

            first = save({ user_id: 1 }).row
            second = save({ action: 'vote', lock_version: 0 })
            p [second.action, second.row.class.name, second.row.lock_version]
            p [second.row.created_at == first.created_at, second.row.updated_at > first.updated_at]
            puts save({ action: 'late', lock_version: 0 }).action
            p save({ lock_version: 1 }, returning: 'action').row.attributes.keys
            puts save({ likes: 'many', lock_version: 1 }, max_rejects: 1).error['code']
            [{ user: User.new }, { due: 'soon' }].each do |row|
              save(row)
            rescue ArgumentError => e
              puts e.message
            end
            p Post.pluck(:user_id, :action)
            puts save({ op: 'd', lock_version: 1 }, delete_when: { op: 'd' }).action"""), [
            '["updated", "Poll", 1]', "[true, true]", "stale", '["action", "id", "type"]', "22P02",
            "user is an association: give its id", 'due cannot take "soon"', '[[1, "vote"]]',
            "deleted"])
