"""Changes to the schema, each with the statements that take it back."""

from typing import NamedTuple

DEFINITION = """
    CREATE SCHEMA app;
    CREATE TABLE app.articles (
      id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
      external_key text NOT NULL UNIQUE, slug text NOT NULL, title text NOT NULL);
    CREATE UNIQUE INDEX by_slug ON app.articles (slug);
    CREATE TABLE app.school_configs (
      scope text NOT NULL, kind text NOT NULL, value jsonb NOT NULL DEFAULT '{{}}',
      UNIQUE (scope, kind)) PARTITION BY LIST (scope);
    CREATE TABLE app.schools PARTITION OF app.school_configs FOR VALUES IN ('school');
    CREATE FUNCTION app.shout() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN NEW.title := upper(NEW.title); RETURN NEW; END';
    CREATE ROLE {role}_writers;
    CREATE ROLE {role} IN ROLE {role}_writers;
    GRANT USAGE ON SCHEMA app TO PUBLIC;
    GRANT ALL ON ALL TABLES IN SCHEMA app TO {role}_writers"""


class Change(NamedTuple):
    """A `harmless` one changes no result, and makes no running call fail."""

    do: str
    undo: str = ""
    harmless: bool = False


def altered(do: str, undo: str, harmless: bool = False, table: str = "articles") -> Change:
    return Change(f"ALTER TABLE {table} {do}", f"ALTER TABLE {table} {undo}", harmless)


def policy(clauses: str, harmless: bool = False) -> Change:
    return Change(f"CREATE POLICY rule ON articles {clauses};"
                  " ALTER TABLE articles ENABLE ROW LEVEL SECURITY",
                  "DROP POLICY rule ON articles; ALTER TABLE articles DISABLE ROW LEVEL SECURITY",
                  harmless)


NEW_EXTENSION = Change("DROP EXTENSION article_upsert", "CREATE EXTENSION article_upsert"
                                                        " SCHEMA public")

CHANGES = [
    altered("ADD extra int DEFAULT 7", "DROP extra", harmless=True),
    altered("ADD extra float DEFAULT random()", "DROP extra", harmless=True),
    altered("ADD extra text GENERATED ALWAYS AS (upper(slug)) STORED", "DROP extra", harmless=True),
    altered("DROP title, ADD title text NOT NULL DEFAULT ''", "ALTER title DROP DEFAULT",
            harmless=True),
    altered("DROP title", "ADD title text NOT NULL DEFAULT ''"),
    altered("RENAME title TO headline", "RENAME headline TO title"),
    altered("RENAME slug TO path", "RENAME path TO slug"),
    altered("ALTER title TYPE varchar(99)", "ALTER title TYPE text", harmless=True),
    altered("ALTER title DROP DEFAULT, ALTER title TYPE int USING 0", "ALTER title TYPE text"),
    altered("ALTER slug TYPE name", "ALTER slug TYPE text", harmless=True),
    altered('ALTER slug TYPE text COLLATE "POSIX"', "ALTER slug TYPE text", harmless=True),
    altered("ALTER id TYPE int", "ALTER id TYPE bigint", harmless=True),
    altered("ADD CONSTRAINT late UNIQUE (id) DEFERRABLE", "DROP CONSTRAINT late", harmless=True),
    altered("ALTER value SET DEFAULT '{{\"first\": 1}}'", "ALTER value SET DEFAULT '{{}}'",
            table="school_configs"),
    altered("DETACH PARTITION schools", "ATTACH PARTITION schools FOR VALUES IN ('school')",
            table="school_configs"),
    altered("DETACH PARTITION schools CONCURRENTLY",
            "ATTACH PARTITION schools FOR VALUES IN ('school')", table="school_configs"),
    Change("CREATE TABLE others (value jsonb NOT NULL, kind text NOT NULL, scope text NOT NULL);"
           " ALTER TABLE school_configs ATTACH PARTITION others FOR VALUES IN ('other')",
           "DROP TABLE others", harmless=True),
    Change("ALTER TABLE articles RENAME TO posts", "ALTER TABLE posts RENAME TO articles"),
    Change("ALTER TABLE articles RENAME TO old; CREATE TABLE articles (LIKE old INCLUDING ALL);"
           " GRANT ALL ON articles TO {role}_writers",
           "DROP TABLE articles; ALTER TABLE old RENAME TO articles"),
    Change("ALTER SCHEMA app RENAME TO moved", "ALTER SCHEMA moved RENAME TO app"),
    Change("ALTER TABLE articles SET SCHEMA public", "ALTER TABLE articles SET SCHEMA app"),
    Change("CREATE INDEX CONCURRENTLY by_title ON articles (title)",
           "DROP INDEX CONCURRENTLY by_title", harmless=True),
    Change("CREATE UNIQUE INDEX CONCURRENTLY by_lower_slug ON articles (lower(slug))",
           "DROP INDEX CONCURRENTLY by_lower_slug"),
    Change("DROP INDEX CONCURRENTLY by_slug",
           "CREATE UNIQUE INDEX CONCURRENTLY by_slug ON articles (slug)"),
    Change("REINDEX TABLE CONCURRENTLY articles", harmless=True),
    Change("REINDEX TABLE CONCURRENTLY school_configs", harmless=True),
    Change("VACUUM FULL articles, schools", "ANALYZE articles, school_configs", harmless=True),
    Change("TRUNCATE articles", "TRUNCATE school_configs", harmless=True),
    Change("CREATE TRIGGER shout BEFORE INSERT OR UPDATE ON articles"
           " FOR EACH ROW EXECUTE FUNCTION shout()", "DROP TRIGGER shout ON articles"),
    Change("CREATE TABLE child () INHERITS (articles)", "DROP TABLE child"),
    policy("USING (true)", harmless=True),
    policy("USING (true) WITH CHECK (title <> 'second')"),
    Change("REVOKE UPDATE ON articles FROM {role}_writers",
           "GRANT UPDATE ON articles TO {role}_writers"),
    Change("REVOKE {role}_writers FROM {role}", "GRANT {role}_writers TO {role}"),
    NEW_EXTENSION]
