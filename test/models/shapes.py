"""The table definitions on which histories run."""

from dataclasses import dataclass

from support import IS_PORTABLE


@dataclass(frozen=True)
class Shape:
    """`definition` makes the two tables. With `tenants`, each key starts with a column `tenant`."""

    definition: str
    tenants: tuple[int, ...] = ()
    locking: str = "row"

    def plus(self, statements: str) -> "Shape":
        return Shape(self.definition + statements, self.tenants, self.locking)


def tables(tenant: str = "", unique: bool = True, storage: str = "") -> str:
    def key(columns: str) -> str:
        return f", UNIQUE ({prefix}{columns})" if unique else ""

    prefix = "tenant, " if tenant else ""
    return f"""
        CREATE TABLE articles (
          id bigserial, {tenant} external_key text NOT NULL, slug text NOT NULL,
          title text NOT NULL, value jsonb NOT NULL DEFAULT '{{}}',
          PRIMARY KEY ({prefix}id) {key("external_key")} {key("slug")}) {storage};
        CREATE TABLE school_configs (
          id bigserial, {tenant} scope text NOT NULL, kind text NOT NULL,
          value jsonb NOT NULL DEFAULT '{{}}',
          PRIMARY KEY ({prefix}id) {key("scope, kind")}) {storage};"""


def on_both(statement: str) -> str:
    return "".join(statement.format(table=table) for table in ("articles", "school_configs"))


TENANT = "tenant int NOT NULL DEFAULT current_setting('stress.tenant')::int,"

# With few cores a backend is rarely interrupted between its lookup and its write. This sees to it.
# It poses as immutable, as any other function in a CHECK makes a batch go row by row.
DAWDLE = """
    CREATE FUNCTION dawdle(id bigint) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
      IF random() < 0.03 THEN PERFORM pg_sleep(0.001); END IF;
      RETURN true;
    END $$;""" + on_both("ALTER TABLE {table} ADD CHECK (dawdle(id));")

PLAIN = Shape(tables() + DAWDLE)

TENANTS = Shape(tables(TENANT), tenants=(1, 2))

PARTITIONED = Shape(
    tables(TENANT, storage="PARTITION BY LIST (tenant)")
    + on_both("CREATE TABLE {table}_1 PARTITION OF {table} FOR VALUES IN (1);"
              "CREATE TABLE {table}_2 PARTITION OF {table} FOR VALUES IN (2);") + DAWDLE,
    tenants=(1, 2))

TRIGGERED = PLAIN.plus(
    "CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql"
    " AS 'BEGIN PERFORM dawdle(NEW.id); RETURN NEW; END';"
    + on_both("CREATE TRIGGER pass BEFORE INSERT OR UPDATE ON {table}"
              " FOR EACH ROW EXECUTE FUNCTION pass();"))

DEFERRABLE = PLAIN.plus(on_both("ALTER TABLE {table} ADD UNIQUE (id) DEFERRABLE;"))

EXPRESSIONS = Shape(tables(unique=False) + DAWDLE + """
    CREATE UNIQUE INDEX ON articles (lower(external_key));
    CREATE UNIQUE INDEX ON articles (slug) WHERE title <> 'deleted';
    CREATE UNIQUE INDEX ON school_configs (scope, lower(kind)) WHERE id > 0;""")

UNINDEXED = Shape(tables(unique=False) + DAWDLE, locking="table")

OTHERS = {"partitioned by tenant": PARTITIONED, "BEFORE trigger": TRIGGERED,
          "deferrable constraint": DEFERRABLE, "expression and partial indexes": EXPRESSIONS,
          **({} if IS_PORTABLE else {"no index, table lock": UNINDEXED})}
