"""Tables on which every trigger, check, default, domain, index and policy can be made to fail.

Each passing of one of them is a step. A sequence counts the steps, as no rollback takes them back.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from .batch_cases import Case
from .behaviours import ALL_WRITES, AUDITS, Behaviour, policy, trigger
from .calls import Call
from .forms import Form
from .lively_cases import COLUMNS, INDEXES, TYPES, Source
from .tables import Row, Table
from .upsert_calls import UpsertCall

OWN_LOCK, RIVAL_LOCK = 1, 2
MESSAGE = "tripped"

# The SQLSTATE of each. A "deadlock" and a "cancel" are real ones.
FAULTS = {"deadlock": "40P01", "cancel": "57014",
          **{code: code for code in ("40P01", "40001", "23505", "P0001", "53200")}}
ROW_FAULTS = ("23505", "P0001")

TRIP = f"""CREATE SEQUENCE IF NOT EXISTS steps;
CREATE OR REPLACE FUNCTION trip() RETURNS boolean SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE
  fault text := current_setting('stress.fault');
BEGIN
  IF nextval('public.steps') - 1 <> ALL (current_setting('stress.steps')::int[]) THEN
    RETURN true;
  ELSIF fault = 'deadlock' THEN
    PERFORM pg_advisory_xact_lock({RIVAL_LOCK});
  ELSIF fault = 'cancel' THEN
    PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(60);
  END IF;
  RAISE '{MESSAGE}' USING ERRCODE = fault;
END $$;
SET stress.fault = ''; SET stress.steps = '{{}}';"""

DISARM = "SET LOCAL stress.steps = '{}'"


def armed(fault: str, steps: Sequence[int]) -> str:
    return (f"SET LOCAL stress.fault = '{fault}';"
            f" SET LOCAL stress.steps = '{{{','.join(map(str, steps))}}}';")


def passing(name: str, volatility: str, use: str, needs_role: bool = False) -> Behaviour:
    """NAME(value) takes a step and returns the value."""
    return Behaviour(name, f"""CREATE FUNCTION NAME(value int) RETURNS int {volatility}
  SET search_path FROM CURRENT LANGUAGE plpgsql
  AS $$ BEGIN PERFORM EFFECT(), trip(); RETURN value; END $$;\n{use}""", needs_role=needs_role)


def firing(name: str, timing: str, level: str, when: str = "") -> Behaviour:
    return Behaviour(name, trigger(f"{timing} {ALL_WRITES}", "PERFORM EFFECT(), trip();", level,
                                   when))


def expressions(volatility: str) -> list[Behaviour]:
    return [
        passing("in_check", volatility, "ALTER TABLE t ADD CHECK (NAME(id) >= 0) NOT VALID"),
        passing("in_domain", volatility, "CREATE DOMAIN NAME_type AS int;"
                " ALTER TABLE t ALTER parent TYPE NAME_type;"
                " ALTER DOMAIN NAME_type ADD CHECK (NAME(VALUE) >= 0) NOT VALID"),
        passing("in_policy", volatility, policy("USING (NAME(id) >= 0)"), needs_role=True)]


# A function that poses as immutable lets the batch be written in sets.
CHECK, DOMAIN, POLICY = expressions("IMMUTABLE")
INDEX = passing("in_index", "IMMUTABLE", "CREATE INDEX ON t (NAME(amount))")
KEY = passing("in_key", "IMMUTABLE", "CREATE UNIQUE INDEX ON t (NAME(no))")
DEFAULT = passing("in_default", "VOLATILE", "ALTER TABLE t ALTER rank SET DEFAULT NAME(0)")
KEY_DEFAULT = passing("in_key_default", "STABLE", "ALTER TABLE t ALTER series SET DEFAULT NAME(0)")
ROW_TRIGGERS = [firing("before_row", "BEFORE", "ROW"), firing("after_row", "AFTER", "ROW")]
STATEMENT_TRIGGERS = [firing("before_statement", "BEFORE", "STATEMENT"),
                      firing("after_statement", "AFTER", "STATEMENT")]
READER = Behaviour("reader", trigger(
    f"BEFORE {ALL_WRITES}", "NEW.edits := (SELECT count(*) FROM t); PERFORM EFFECT();"))


@dataclass(frozen=True)
class Layout:
    behaviours: list[Behaviour]
    keys: tuple[str, ...] = ("id", "code")
    partitioned: bool = False
    through_upsert: bool = False
    size: int = 8
    most_steps: int = 200  # of more, a sample is struck

    def case(self, random: Random) -> Case:
        indexes = [INDEXES[key] for key in dict.fromkeys(["id", *self.keys]) if key in INDEXES]
        if not self.partitioned and "code" not in self.keys:
            indexes.append(INDEXES["code"])
        table = Table({column.name: column for column in COLUMNS}, indexes,
                      "id" if self.partitioned else None)
        call = Call(list(self.keys), {"return_columns": ["*"]}, "row")
        source = Source(random, self.size)
        stored = [self.row(source, number) for number in range(0, self.size, 2)]
        # Most keys come once, as sets need that. The repeats meet rows that the batch has written.
        # They are few, as each lookup of a row passes all its versions in this transaction.
        ids = random.sample(range(self.size), self.size - min(self.size // 4, 100))
        ids += random.choices(ids[:3], k=self.size - len(ids))
        rows = [self.row(source, number) for number in ids]
        if self.through_upsert:
            # A row that is applied twice shows in the sum.
            call = UpsertCall(call.keys, {"columns": {"edits": "add"}, "delete_when": {"op": "d"},
                                          "lock_unchanged": random.random() < 0.5}, call.locking)
            rows = [row | {"edits": 1, "op": source.value("op", row["id"])} for row in rows]
        tolerant = random.random() < 0.5
        if tolerant:
            random.choice(rows)["amount"] = 13
        types = {name: TYPES[name] for name in rows[0]}
        form = random.choice([Form(), Form("table", types)]
                             + [Form("text"), Form("records", types)] * self.through_upsert)
        return Case(table, call, stored, rows, form, self.behaviours,
                    spare_rejects=None if tolerant else 0)

    @staticmethod
    def row(source: Source, number: int) -> Row:
        """Its other keys are its own, so that it collides with no other row."""
        return source.row(number, ["id", "parent", "amount"]) | {
            "code": source.random.choice("ccd") + str(number), "no": number}


LAYOUTS = [
    Layout([CHECK, INDEX]),
    Layout([CHECK, DOMAIN], keys=("id",)),
    Layout([DEFAULT, KEY], keys=("id", "no")),
    Layout([KEY_DEFAULT, CHECK], keys=("id", "series,no")),
    Layout([POLICY]),
    Layout([CHECK, INDEX], keys=("id",), partitioned=True),
    Layout([*ROW_TRIGGERS, AUDITS[0]]),
    Layout([*STATEMENT_TRIGGERS, AUDITS[1]]),
    Layout([*ROW_TRIGGERS, READER], keys=("id",)),
    Layout(expressions("VOLATILE")[:2])]

UPSERT_LAYOUTS = [replace(layout, through_upsert=True) for layout in LAYOUTS]

# More than one chunk.
LONG_LAYOUTS = [replace(layouts[0], size=17_000, most_steps=8)
                for layouts in (LAYOUTS, UPSERT_LAYOUTS)]
