"""The ways in which something other than a sync's own statements can write to its table, t."""

from dataclasses import dataclass

ACTIONS = ("NO ACTION", "RESTRICT", "CASCADE", "SET NULL", "SET DEFAULT")
ROUTES = ("table", "partitioned table", "partition", "above", "links")


@dataclass(frozen=True)
class Reference:
    """A foreign key that leads from the column `parent` to the column `a`.

    `route` says where it is declared: on t, on one `partition` of t, on the partitioned table
    `above` t, or to a second table, `links`, whose rows come and go with those of t.
    """

    on_delete: str
    on_update: str = "NO ACTION"
    route: str = "table"

    @property
    def sets_null(self) -> bool:
        return "SET" in self.on_delete + self.on_update

    def definition(self, prefix: tuple[str, ...]) -> str:
        child, parent = (", ".join([*prefix, column]) for column in ("parent", "a"))
        # Partitions hold whole families only if the prefix picks them.
        source, target = {"partition": ("t1", "t1" if prefix else "t"), "links": ("t", "links"),
                          "above": ("whole", "whole")}.get(self.route, ("t", "t"))
        preparation = {
            "above": f"CREATE UNIQUE INDEX ON whole ({parent});\n",
            "links": f"ALTER TABLE links ADD UNIQUE ({parent}), ADD FOREIGN KEY ({parent})"
                     f" REFERENCES t ({parent}) ON DELETE CASCADE ON UPDATE CASCADE;\n"}
        return (f"{preparation.get(self.route, '')}ALTER TABLE {source} ADD FOREIGN KEY ({child})"
                f" REFERENCES {target} ({parent})"
                f" ON DELETE {self.on_delete} ON UPDATE {self.on_update};")


@dataclass(frozen=True)
class Meddler:
    """A trigger that runs `statement` on the rows of t, or TARGET, for which `condition` holds.

    Unless it `is_harmless`, it draws from the sequence `meddled` for each such row.
    """

    timing: str
    statement: str
    condition: str
    level: str = "ROW"
    table: str = "t"
    is_harmless: bool = False
    rewrites_keys: bool = False
    lowers_key: bool = False

    def definition(self, target: str) -> str:
        condition = (self.condition if self.is_harmless
                     else f"CASE WHEN {self.condition} THEN nextval('meddled') > 0 END")
        body = f"{self.statement.replace('TARGET', target)} WHERE {condition};"
        if "TARGET" not in self.statement:
            body = f"IF ({condition}) THEN {self.statement}; END IF;"
        relay = """
            CREATE FUNCTION relay() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS
              'BEGIN INSERT INTO relay VALUES (coalesce(NEW.a, OLD.a)); RETURN NULL; END';
            CREATE TRIGGER relay AFTER INSERT OR UPDATE OR DELETE ON t
              FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION relay();
            CREATE TABLE relay (a int);""" * (self.table == "relay")
        outermost = " WHEN (pg_trigger_depth() = 0)" * (self.table == "t")
        return f"""{relay}
            CREATE FUNCTION meddle() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS $$ BEGIN
              {body}
              RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
            END $$;
            CREATE TRIGGER meddle {self.timing} ON {self.table}
              FOR EACH {self.level}{outermost} EXECUTE FUNCTION meddle();"""


WRITES, ALL_WRITES = "AFTER INSERT OR UPDATE", "AFTER INSERT OR UPDATE OR DELETE"
NEIGHBOURS = "a - coalesce(NEW.a, OLD.a) IN (1, 2)"
DELETE = "DELETE FROM TARGET"
COUNT_EDIT = "UPDATE TARGET SET edits = coalesce(edits, 0) + 1"

MEDDLERS = {
    "deletes neighbours": Meddler(ALL_WRITES, DELETE, NEIGHBOURS),
    "makes room": Meddler("BEFORE INSERT", DELETE, NEIGHBOURS),
    "deletes its own row": Meddler(WRITES, DELETE, "id = NEW.id AND v = 3"),
    "deletes after a statement": Meddler("AFTER INSERT OR DELETE", DELETE, "v = 3",
                                         level="STATEMENT"),
    "deletes through another table": Meddler("AFTER INSERT", DELETE, NEIGHBOURS, table="relay"),
    "renumbers neighbours": Meddler(
        "AFTER UPDATE OR DELETE", "UPDATE TARGET SET a = a + 1000, b = b || '+', c = c || '+'",
        NEIGHBOURS, rewrites_keys=True),
    "lowers a key before": Meddler("BEFORE INSERT OR UPDATE", "NEW.b := lower(NEW.b)",
                                   "NEW.b <> lower(NEW.b)", rewrites_keys=True, lowers_key=True),
    "lowers a key after": Meddler(WRITES, "UPDATE TARGET SET b = lower(b)",
                                  "id = NEW.id AND b <> lower(b)", rewrites_keys=True,
                                  lowers_key=True),
    "counts its own edits": Meddler(WRITES, COUNT_EDIT, "id = NEW.id", is_harmless=True),
    "counts for neighbours": Meddler(ALL_WRITES, COUNT_EDIT, NEIGHBOURS, is_harmless=True),
    "counts through another table": Meddler("AFTER INSERT", COUNT_EDIT, NEIGHBOURS, table="relay",
                                            is_harmless=True)}
