"""A prepared call follows its table's name, as a prepared INSERT does."""

from support import DatabaseTest

CREATE = "CREATE TABLE t (k int PRIMARY KEY);"
REPLACEMENTS = {
    "renamed": "ALTER TABLE t RENAME TO old; ALTER INDEX t_pkey RENAME TO old_pkey;",
    "moved": "ALTER TABLE t SET SCHEMA archive;",
    "dropped": "DROP TABLE t;",
}


class PreparedTargetTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.connection.execute(f"CREATE SCHEMA archive; {CREATE}")

    def check(self, call):
        other = self.database.connect()
        self.connection.execute(call.format(0))
        for number, (name, replacement) in enumerate(REPLACEMENTS.items(), 1):
            with self.subTest(name):
                self.connection.execute(call.format(0))
                other.execute(replacement + CREATE)
                self.connection.execute(call.format(number))
                self.assertEqual(self.rows("TABLE t"), [(number,)])

    def check_prepared(self, function):
        self.connection.execute(
            f"PREPARE save (jsonb) AS SELECT action FROM {function}(NULL::t, $1, '{{k}}')")
        self.check("""EXECUTE save ('[{{"k": {}}}]')""")

    def test_upsert(self):
        self.check_prepared("upsert")

    def test_upsert_sync(self):
        self.check_prepared("upsert_sync")

    def test_other_statements_keep_their_plans(self):
        # The planner runs an immutable function once for each plan.
        self.connection.execute("""
            CREATE SEQUENCE plans;
            CREATE FUNCTION planned() RETURNS bigint IMMUTABLE LANGUAGE plpgsql
              AS $$BEGIN RETURN nextval('plans'); END$$;
            PREPARE other AS SELECT planned()""")
        self.assertEqual(self.value("EXECUTE other"), 1)
        self.rows("""SELECT upsert(NULL::t, '{"k": 1}', '{k}')""")
        self.assertEqual(self.value("EXECUTE other"), 1)
        self.connection.execute(REPLACEMENTS["renamed"])
        self.assertEqual(self.value("EXECUTE other"), 1)

    def test_in_a_function(self):
        self.connection.execute("""
            CREATE FUNCTION save(data jsonb) RETURNS void LANGUAGE plpgsql
              AS $$BEGIN PERFORM upsert(NULL::t, data, '{k}'); END$$""")
        self.check("""SELECT save('{{"k": {}}}')""")
