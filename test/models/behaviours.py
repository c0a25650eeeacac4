"""Triggers, defaults, domains, checks and policies that really do something, for the table t.

Where a definition says EFFECT, it has just changed, refused or recorded something. A sequence
counts that, so a test can tell that no definition is idle. Whatever else a definition writes goes
to the tables of SUPPORT, which are compared like t itself.
"""

from dataclasses import dataclass

SUPPORT = """CREATE TABLE audit (entry jsonb);
CREATE TABLE totals (series int PRIMARY KEY, total int CHECK (total BETWEEN -2 AND 3));
INSERT INTO totals VALUES (0, 0), (1, 0);
CREATE FUNCTION noted(counter regclass, happened boolean DEFAULT true) RETURNS boolean
  RETURN CASE WHEN happened THEN nextval(counter) > 0 ELSE false END;
"""
SUPPORT_ROWS = "SELECT entry FROM audit UNION ALL SELECT to_jsonb(totals) FROM totals"

WRITES = "INSERT OR UPDATE"
ALL_WRITES = "INSERT OR UPDATE OR DELETE"
# Keeps a trigger that writes to t from firing itself.
OUTERMOST = "pg_trigger_depth() = 0"


@dataclass(frozen=True)
class Behaviour:
    name: str
    sql: str
    key: str | None = None  # one that calls must have, for it to matter
    cancels: bool = False
    needs_role: bool = False

    @property
    def changes_a_type(self) -> bool:
        return " TYPE " in self.sql

    @property
    def counter(self) -> str:
        return f"{self.name}_effects"

    def definition(self) -> str:
        """EFFECT may take a condition, and returns it. NAME keeps two behaviours apart."""
        sql = (self.sql.replace("EFFECT()", f"noted('{self.counter}')")
               .replace("EFFECT(", f"noted('{self.counter}', ").replace("NAME", self.name))
        return f"CREATE SEQUENCE {self.counter};\n{sql};\n"


def in_order(behaviours: list[Behaviour]) -> list[Behaviour]:
    """A column can change its type only until a policy or a trigger's condition uses it."""
    return sorted(behaviours, key=lambda behaviour: (not behaviour.changes_a_type, behaviour.name))


def trigger(timing: str, body: str, level: str = "ROW", when: str = "", referencing: str = "",
            table: str = "t", name: str = "NAME", kind: str = "") -> str:
    return (f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$\n"
            f"  BEGIN {body} RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END; END $$;\n"
            f"CREATE {kind}TRIGGER {name} {timing} ON {table} {referencing} FOR EACH {level}"
            + f" WHEN ({when})" * bool(when) + f" EXECUTE FUNCTION {name}()")


def statement_trigger(timing: str, body: str, referencing: str = "", name: str = "NAME") -> str:
    return trigger(timing, body, "STATEMENT", OUTERMOST, referencing, name=name)


def function(signature: str, volatility: str, body: str) -> str:
    return (f"CREATE FUNCTION NAME{signature} {volatility} SECURITY DEFINER LANGUAGE plpgsql"
            f" AS $$\n  BEGIN {body} END $$;\n")


def write(statement: str) -> str:
    return f"{statement}; PERFORM EFFECT(FOUND);"


def record(entry: str, source: str = "") -> str:
    return write(f"INSERT INTO audit SELECT jsonb_build_array('NAME', {entry}) {source}")


def assign(column: str, value: str) -> str:
    return (f"IF EFFECT(NEW.{column} IS DISTINCT FROM {value}) THEN"
            f" NEW.{column} := {value}; END IF;")


def refuse(condition: str, code: str) -> str:
    return f"IF EFFECT({condition}) THEN RAISE 'refused' USING ERRCODE = '{code}'; END IF;"


def default(column: str, volatility: str, body: str) -> str:
    return (function("() RETURNS int", volatility, body)
            + f"ALTER TABLE t ALTER {column} SET DEFAULT NAME()")


def domain(volatility: str, body: str) -> str:
    """For the column parent. The stored rows need not pass."""
    return (function("(wanted int) RETURNS boolean", volatility, body)
            + "CREATE DOMAIN NAME_type AS int; ALTER TABLE t ALTER parent TYPE NAME_type;\n"
            "ALTER DOMAIN NAME_type ADD CHECK (NAME(VALUE)) NOT VALID")


def check(column: str, volatility: str, body: str) -> str:
    return (function("(wanted int) RETURNS boolean", volatility, body)
            + f"ALTER TABLE t ADD CONSTRAINT NAME CHECK (NAME({column})) NOT VALID")


def policy(clauses: str) -> str:
    return ("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY NAME_all ON t USING (true);\n"
            f"CREATE POLICY NAME ON t AS RESTRICTIVE {clauses}")


def transition_audit(event: str, *tables: str) -> str:
    return ";\n".join(statement_trigger(
        f"AFTER {event}", record(f"TG_OP, '{table}', changed", "FROM changed"),
        f"REFERENCING {table} TABLE AS changed", f"NAME_{event}_{table}") for table in tables)


def unpartitioned(statement: str) -> str:
    """For what a partitioned table cannot do."""
    return f"DO 'BEGIN IF to_regclass(''t0'') IS NULL THEN {statement}; END IF; END';\n"


CHANGE = record("TG_OP, OLD, NEW")
NEXT_NUMBER = "PERFORM EFFECT(); RETURN (SELECT coalesce(max(no), -1) + 1 FROM t);"
COUNT_ROWS = "PERFORM EFFECT(); RETURN (SELECT count(*) FROM t);"
PARENT_EXISTS = ("RETURN NOT EFFECT(wanted IS NOT NULL"
                 " AND NOT EXISTS (SELECT FROM t WHERE id = wanted));")
ADD_PARENT = ("IF wanted IS NOT NULL AND NOT EXISTS (SELECT FROM t WHERE id = wanted) THEN "
              + write("INSERT INTO t (id) VALUES (wanted)") + " END IF; RETURN true;")
RANK_ALL = write("""UPDATE t SET rank = due.rank
    FROM (SELECT id, rank() OVER (ORDER BY amount) FROM t) AS due
    WHERE due.id = t.id AND t.rank IS DISTINCT FROM due.rank""")
SERIES_SIZE = "(SELECT count(*) FROM t WHERE series = NEW.series)"

# These fit any table with a column amount.
AUDITS = [
    Behaviour("row_audit", trigger(f"AFTER {ALL_WRITES}", CHANGE)),
    Behaviour("transition_audit", ";\n".join([
        transition_audit("INSERT", "NEW"), transition_audit("UPDATE", "OLD", "NEW"),
        transition_audit("DELETE", "OLD")])),
    Behaviour("column_audit", trigger("AFTER UPDATE OF amount", CHANGE)),
    Behaviour("census", statement_trigger(f"AFTER {ALL_WRITES}", write(
        "INSERT INTO audit SELECT jsonb_build_array('NAME', count(*), sum(amount)) FROM t"
        " EXCEPT SELECT entry FROM audit")))]

# What most real tables have. The order of the rows makes no difference to these.
ORDINARY = [
    *AUDITS[:3],
    Behaviour("updated_at", trigger(f"BEFORE {WRITES}", assign("stamp", "now()"))),
    Behaviour("edit_count", trigger("BEFORE UPDATE", assign("edits", "OLD.edits + 1"),
                                    when="OLD.amount IS DISTINCT FROM NEW.amount")),
    Behaviour("column_stamp", trigger("BEFORE UPDATE OF note", assign("stamp", "now()"))),
    Behaviour("tidy", trigger(f"BEFORE {WRITES}", assign("note", "upper(NEW.note)"))),
    Behaviour("look_up", "CREATE TABLE prices AS SELECT n, -n AS price"
                         " FROM generate_series(0, 4) AS n;\n" + trigger(f"BEFORE {WRITES}", assign(
                             "rank", "(SELECT price FROM prices WHERE n = NEW.amount)"))),
    Behaviour("early_audit", trigger(f"BEFORE {ALL_WRITES}", CHANGE)),
    Behaviour("rise_audit", trigger("AFTER UPDATE", CHANGE, when="NEW.amount > OLD.amount")),
    Behaviour("deferred_audit", trigger(f"AFTER {ALL_WRITES}", CHANGE, kind="CONSTRAINT ",
                                        referencing="INITIALLY DEFERRED"))]

STATEMENT_TRIGGERS = [
    AUDITS[3],
    Behaviour("sole_flag", statement_trigger("AFTER INSERT", write(
        "UPDATE t SET flag = false WHERE flag AND id < (SELECT max(id) FROM t WHERE flag)"))),
    Behaviour("ranks", statement_trigger("AFTER UPDATE", RANK_ALL)),
    Behaviour("ranks_and_idler", statement_trigger("AFTER UPDATE", RANK_ALL) + ";\n"
              + statement_trigger("BEFORE INSERT", "", name="NAME_idler")),
    Behaviour("ranks_on_amount", statement_trigger("AFTER UPDATE OF amount", RANK_ALL)),
    Behaviour("ranks_first", statement_trigger(f"BEFORE {ALL_WRITES}", RANK_ALL)),
    Behaviour("evict", statement_trigger("BEFORE INSERT", write(
        "DELETE FROM t WHERE id IN (SELECT id FROM t ORDER BY id DESC OFFSET 3)"))),
    Behaviour("forbidden_sum", statement_trigger(f"AFTER {WRITES}", refuse(
        "(SELECT sum(amount) % 4 = 0 FROM t)", "23514"))),
    Behaviour("count_children", statement_trigger("AFTER INSERT", write(
        "UPDATE t SET edits = edits + (SELECT count(*) FROM added WHERE parent = t.id)"
        " WHERE id IN (SELECT parent FROM added)"), "REFERENCING NEW TABLE AS added")),
    Behaviour("pass_amount_down", statement_trigger("AFTER UPDATE", write(
        "UPDATE t SET amount = changed.amount FROM changed WHERE t.parent = changed.id"),
        "REFERENCING NEW TABLE AS changed"))]

ROW_TRIGGERS = [
    Behaviour("position_in_series", trigger("BEFORE INSERT", assign("rank", SERIES_SIZE))),
    Behaviour("rare_reader", trigger(f"BEFORE {WRITES}", assign("rank", SERIES_SIZE),
                                     when="NEW.amount = 3")),
    Behaviour("late_reader", trigger(f"AFTER {WRITES}", record(f"NEW.id, {SERIES_SIZE}"))),
    Behaviour("view_reader", "CREATE VIEW NAME_view AS SELECT amount FROM t;\n" + trigger(
        f"BEFORE {WRITES}",
        "EXECUTE 'SELECT sum(amount) FROM NAME_view' INTO NEW.rank; PERFORM EFFECT();")),
    Behaviour("ancestor_reader", "CREATE TABLE NAME_node (id int, series int);\n" + unpartitioned(
        "ALTER TABLE t INHERIT NAME_node") + trigger(
        f"BEFORE {WRITES}", assign("rank", SERIES_SIZE.replace("FROM t", "FROM NAME_node")))),
    Behaviour("undone_reader", trigger(
        f"BEFORE {WRITES}", f"BEGIN {assign('rank', SERIES_SIZE)} RAISE 'undo';"
                            " EXCEPTION WHEN raise_exception THEN NULL; END;")),
    Behaviour("when_reader", function("() RETURNS int", "VOLATILE", COUNT_ROWS) + trigger(
        "BEFORE INSERT", "NEW.rank := 1;", when="NAME() % 2 = 0", name="NAME_fire")),
    Behaviour("take_flag", trigger(f"BEFORE {WRITES}", write(
        "UPDATE t SET flag = false WHERE flag AND id <> NEW.id"),
        when=f"NEW.flag AND {OUTERMOST}")),
    Behaviour("bump_parent", trigger(f"AFTER {WRITES}", write(
        "UPDATE t SET amount = (amount + 1) % 5 WHERE id = NEW.parent"), when=OUTERMOST)),
    Behaviour("drop_children", trigger("AFTER UPDATE OR DELETE", write(
        "DELETE FROM t WHERE parent = OLD.id AND id <> OLD.id"), when=OUTERMOST)),
    Behaviour("nested_call", trigger(f"AFTER {WRITES}", """PERFORM EFFECT(action <> 'unchanged')
        FROM upsert_row('t', jsonb_build_object('id', NEW.parent, 'rank', NEW.id), '{id}');""",
                                     when=f"NEW.parent IS NOT NULL AND {OUTERMOST}")),
    Behaviour("nested_batch", trigger("AFTER INSERT", """PERFORM EFFECT(action <> 'unchanged')
        FROM upsert_rows('t', jsonb_build_array(jsonb_build_object('id', NEW.id + 1, 'amount', 1),
                                                jsonb_build_object('id', NEW.id + 2)), '{id}');""",
                                      when=f"NEW.amount = 2 AND {OUTERMOST}")),
    Behaviour("change_key", trigger(f"BEFORE {WRITES}", assign("code", "'c' || NEW.id + 1"),
                                    when="NEW.amount < 3"), key="code"),
    Behaviour("change_id", trigger(f"BEFORE {WRITES}", assign("id", "NEW.id + 1"),
                                   when=f"NEW.amount < 2 AND {OUTERMOST}"), key="id"),
    Behaviour("change_unique", trigger(f"BEFORE {WRITES}", assign("no", "NEW.id + 2"),
                                       when="NEW.flag"), key="series,no"),
    Behaviour("keep_key", trigger("BEFORE UPDATE", assign("code", "OLD.code")), key="code"),
    Behaviour("fill_key", trigger("BEFORE INSERT", assign("code", "'c' || NEW.id + 1"),
                                  when="NEW.code IS NULL"), key="code"),
    Behaviour("cancel_some", trigger(
        f"BEFORE {ALL_WRITES}", "IF EFFECT(coalesce(NEW.amount, OLD.amount) = 2) THEN"
                                " RETURN NULL; END IF;"), cancels=True),
    Behaviour("cancel_when_full", trigger(
        "BEFORE INSERT", f"IF EFFECT({SERIES_SIZE} > 2) THEN RETURN NULL; END IF;"), cancels=True),
    Behaviour("plain_raise", trigger(f"AFTER {WRITES}", refuse("NEW.amount = 4", "P0001"))),
    Behaviour("custom_reject", trigger(f"BEFORE {WRITES}", refuse("NEW.amount = 4", "23X01"))),
    Behaviour("custom_failure", trigger(f"AFTER {WRITES}", refuse(
        "NEW.amount = 4 AND NEW.flag", "X0001"))),
    Behaviour("orphan_failure", trigger("BEFORE INSERT", refuse(
        "NEW.parent IS NOT NULL AND NOT EXISTS (SELECT FROM t WHERE id = NEW.parent)", "X0002")))]

# These never name t in what they run first, or never at all.
THROUGH_OTHER_TABLES = [
    Behaviour("running_total", trigger(f"AFTER {ALL_WRITES}", write(
        "UPDATE totals SET total = total + coalesce(NEW.amount, 2) - coalesce(OLD.amount, 2)"
        " WHERE series = 0"))),
    Behaviour("last_writer", trigger(f"AFTER {WRITES}", write(
        "INSERT INTO totals VALUES (-1, NEW.id % 4)"
        " ON CONFLICT (series) DO UPDATE SET total = excluded.total"))),
    Behaviour("first_writer", trigger(f"AFTER {WRITES}", write(
        "INSERT INTO totals VALUES (-2, NEW.id % 4) ON CONFLICT DO NOTHING"))),
    Behaviour("audit_reader", trigger(f"AFTER {WRITES}", CHANGE) + ";\n" + trigger(
        f"BEFORE {WRITES}", assign("rank", "(SELECT count(*) FROM audit)"), name="NAME_count")),
    Behaviour("truncater", "CREATE TABLE NAME_log (id int);\n" + trigger(
        f"AFTER {WRITES}", "TRUNCATE NAME_log;", when="NEW.flag") + ";\n" + trigger(
        f"BEFORE {WRITES}", assign("rank", "(SELECT count(*) FROM NAME_log)"), name="NAME_count")
        + "; INSERT INTO NAME_log VALUES (1)"),
    Behaviour("audit_writes_back", "CREATE TABLE NAME_log (id int);\n" + trigger(
        f"AFTER {WRITES}", "INSERT INTO NAME_log VALUES (NEW.parent);", when=OUTERMOST) + ";\n"
        + trigger("AFTER INSERT", write("UPDATE t SET flag = NOT flag WHERE id = NEW.id"),
                  table="NAME_log", name="NAME_back")),
    Behaviour("link_to_parent", "CREATE TABLE NAME_links (id int REFERENCES t ON DELETE CASCADE"
              " ON UPDATE CASCADE);\n"
              + trigger("AFTER INSERT", write("INSERT INTO NAME_links VALUES (NEW.parent)"))),
    Behaviour("cascade_writes_back", "CREATE TABLE NAME_links (id int REFERENCES t"
              " ON DELETE CASCADE ON UPDATE CASCADE); INSERT INTO NAME_links SELECT id FROM t;\n"
              + trigger("AFTER UPDATE OR DELETE", write("UPDATE t SET amount = 0 WHERE amount > 0"),
                        table="NAME_links"), key="code")]

EXPRESSIONS = [
    Behaviour("stable_key", default("no", "STABLE", NEXT_NUMBER), key="series,no"),
    Behaviour("volatile_key", default("no", "VOLATILE", NEXT_NUMBER), key="series,no"),
    Behaviour("stable_default", default("rank", "STABLE", COUNT_ROWS)),
    Behaviour("volatile_default", default("rank", "VOLATILE", COUNT_ROWS)),
    Behaviour("writing_default", default("rank", "VOLATILE", write(
        "UPDATE t SET flag = false WHERE flag") + " RETURN 0;")),
    Behaviour("domain_default", function("() RETURNS int", "STABLE", COUNT_ROWS)
              + "CREATE DOMAIN NAME_type AS int DEFAULT NAME();"
                " ALTER TABLE t ALTER rank TYPE NAME_type"),
    Behaviour("stable_domain", domain("STABLE", PARENT_EXISTS)),
    Behaviour("volatile_domain", domain("VOLATILE", PARENT_EXISTS)),
    Behaviour("writing_domain", domain("VOLATILE", ADD_PARENT)),
    Behaviour("stable_check", check("parent", "STABLE", PARENT_EXISTS)),
    Behaviour("volatile_check", check("series", "VOLATILE", (
        "RETURN NOT EFFECT((SELECT count(*) FROM t WHERE series = wanted AND flag) > 1);"))),
    Behaviour("writing_check", check("nullif(parent, id)", "VOLATILE", ADD_PARENT)),
    Behaviour("subquery_policy", policy(
        "FOR INSERT WITH CHECK (NOT EFFECT(flag AND (SELECT count(*) FROM t WHERE flag) > 2))"),
        needs_role=True),
    Behaviour("hiding_policy", function("(wanted int) RETURNS boolean", "STABLE", (
        "RETURN NOT EFFECT(EXISTS (SELECT FROM t WHERE id = wanted + 1 AND flag));"))
        + policy("USING (NAME(id)) WITH CHECK (true)"), needs_role=True),
    Behaviour("writing_policy", function("(wanted int) RETURNS boolean", "VOLATILE", ADD_PARENT)
              + policy("FOR INSERT WITH CHECK (NAME(nullif(parent, id)))"), needs_role=True)]

ORDER_DEPENDENT = STATEMENT_TRIGGERS + ROW_TRIGGERS + THROUGH_OTHER_TABLES + EXPRESSIONS
ALL = ORDINARY + ORDER_DEPENDENT
