"""Random batches whose rows get in each other's way, on random tables."""

from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

from support import IS_PORTABLE
from support.client import json_literal, quoted

from .behaviours import AUDITS, SUPPORT, SUPPORT_ROWS, Behaviour, in_order
from .calls import Call, RowSource, random_call
from .forms import JSON_FORMS, Form, values
from .tables import KEY_COLUMNS, Row, Table, random_table
from .upsert_calls import UpsertRowSource, random_upsert_call, with_rule_columns


class Profile(NamedTuple):
    sizes: range
    batches_per_table: int = 1
    spreads: tuple[float, ...] = (1, 4, 50)  # values for a key, per row of the batch
    quirks: float = 1  # multiplies the share of defaults, partial indexes and omitted keys
    padding: int = 0  # bytes added to each document
    through_upsert: bool = False

    def __call__(self, random: Random, server_version: int) -> list["Case"]:
        generator = Generator(random, self, server_version)
        return [generator.next_case() for _ in range(self.batches_per_table)]


# Rare coincidences need few rows, few values and many tries.
TINY = Profile(range(3, 9), 20, spreads=(1, 2, 5), quirks=3)
SMALL = Profile(range(2, 80), 4)
# A chunk ends after 16,384 rows or 12 MB.
LONG = Profile(range(16400, 18000))
WIDE = Profile(range(35, 45), padding=400_000)


def through_upsert(profile: Profile) -> Profile:
    return profile._replace(through_upsert=True)


TRIGGER = """CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {} END $$;
CREATE TRIGGER fire {} INSERT OR UPDATE ON t FOR EACH {} EXECUTE FUNCTION fire()"""

EXTRAS = [
    "CREATE TABLE parent (k int PRIMARY KEY); INSERT INTO parent VALUES (0), (1);\n"
    "ALTER TABLE t ADD FOREIGN KEY (amount) REFERENCES parent",
    TRIGGER.format("RETURN CASE WHEN NEW.amount = 2 THEN NULL ELSE NEW END;", "BEFORE", "ROW"),
    TRIGGER.format("NEW.name := upper(NEW.name); RETURN NEW;", "BEFORE", "ROW"),
    TRIGGER.format("IF NEW.price = 2.5 THEN RAISE 'too dear'; END IF; RETURN NULL;",
                   "AFTER", "ROW")]

UNPARTITIONED_EXTRAS = [
    "ALTER TABLE t ADD EXCLUDE (price WITH =, a WITH =)",
    "ALTER TABLE t ADD UNIQUE (name, a) DEFERRABLE"]

# Policies do not apply to a table's owner. A built-in role leaves nothing behind in the cluster.
AS_CALLER = "SET LOCAL ROLE pg_read_all_data; "
GRANTS = "".join(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO PUBLIC;\n"
                 for kind in ("TABLES", "SEQUENCES"))


@dataclass
class Case:
    table: Table
    call: Call
    stored: list[Row]
    rows: list[Row] = field(default_factory=list)
    form: Form = Form()
    behaviours: list[Behaviour] = field(default_factory=list)
    spare_rejects: int | None = None  # max_rejects less the number of bad rows; None for no limit
    # One row that the table refuses sends those around it down the one-row path.
    most_violations: int | None = None

    def set_up(self) -> str:
        script = GRANTS * self.needs_role + self.table.definition() + self.call.setting()
        if self.stored:
            types = {name: column.type for name, column in self.table.columns.items()}
            script += ("INSERT INTO t (" + ", ".join(map(quoted, self.stored[0])) + ") VALUES\n  "
                       + ",\n  ".join(values(row, types) for row in self.stored)
                       + " ON CONFLICT DO NOTHING;\n")
        if self.behaviours:
            script += SUPPORT + "".join(each.definition() for each in in_order(self.behaviours))
        return script

    @property
    def needs_role(self) -> bool:
        return any(behaviour.needs_role for behaviour in self.behaviours)

    def staging(self) -> str:
        return self.form.staging(self.rows)

    def as_caller(self, query: str) -> str:
        return AS_CALLER * self.needs_role + query

    def batch(self, max_rejects: int) -> str:
        """Gives each row's position, action, values and error."""
        results = f"action, {self.call.VALUES}, error"
        if self.form.name == "calls":
            return self.as_caller(
                f"SELECT line, {results} FROM jsonb_array_elements({json_literal(self.rows)})"
                f" WITH ORDINALITY AS input (item, line), {self.call.single('item')}")
        return self.as_caller(
            f"SELECT ord, {results} FROM {self.call.batch(self.form, self.rows, max_rejects)}")

    def contents(self) -> str:
        """Gives all that a call may have written."""
        if not self.behaviours:
            return "SELECT to_jsonb(t) FROM t"
        return ("RESET ROLE; SET CONSTRAINTS ALL IMMEDIATE;"
                f" SELECT to_jsonb(t) FROM t UNION ALL {SUPPORT_ROWS}")


class Generator:
    """One table with its stored rows and options, and any number of batches for it."""

    def __init__(self, random: Random, profile: Profile, server_version: int) -> None:
        self.random = random
        self.size = random.choice(profile.sizes)
        self.padding = profile.padding
        table = random_table(random, server_version, profile.quirks)
        self.through_upsert = profile.through_upsert
        if self.through_upsert:
            table = with_rule_columns(random, table)
            call = random_upsert_call(random, table)
            # With a whole key in the scope all inputs mean one row, and PostgreSQL takes quadratic
            # time over its versions.
            if self.size > 1000 and any(call.options.get("scope", {}).keys() >= set(index.columns)
                                        for index in table.indexes):
                del call.options["scope"]
        else:
            call = random_call(random, table)
            call.options.setdefault("return_columns", ["*"])
        spread = max(round(self.size * random.choice(profile.spreads)), 2)
        source_class = UpsertRowSource if self.through_upsert else RowSource
        self.source = source_class(random, table, spread, 0, profile.quirks)

        fields = [name for name, column in table.columns.items() if not column.doubles]
        count = random.choice([0, self.size // 2, self.size // 2, self.size, self.size])
        stored = [row for row in (self.source.row(fields, {}) for _ in range(count))
                  if all(row[name] is not None for name in fields if table.columns[name].not_null)]

        extra = random_extra(random, table) if random.random() < 0.2 else ""
        if extra:
            table.extras.append(extra)
        # These can refuse the stored rows, or do not allow ON CONFLICT.
        if any(word in extra for word in ("FOREIGN", "RAISE", "DEFERRABLE")):
            stored = []
        if "DEFERRABLE" in extra and call.keys == ["*"] and IS_PORTABLE:
            call.keys = [index.name for index in table.indexes]
        elif "DEFERRABLE" in extra and call.keys == ["*"]:
            call.locking = "table"
            # That makes "name" a column of a key, which takes no rule that computes a value.
            if call.options.get("columns", {}).get("name") in ("greatest", "least", "ignore"):
                del call.options["columns"]["name"]
        if random.random() < 0.3 and "REFERENCES t" not in extra:
            table = with_other_key_types(random, table)
        audits = [random.choice(AUDITS)] if not extra and random.random() < 0.15 else []
        self.without_rows = Case(table, call, stored, behaviours=audits)

    def next_case(self) -> Case:
        random, case, source = self.random, self.without_rows, self.source
        from_table = random.random() < 0.25
        shapes = [source.fields(case.call)
                  for _ in range(1 if from_table else random.choice([1, 2, 8, 8]))]
        source.bad_share = random.choice([0, 0, 0, 2 / (self.size + 10), 0.1])
        rows = tangled_rows(random, source, shapes, case.stored, self.size)
        if self.padding:
            rows = [row | {"doc": {random.choice("pqr"): "x" * self.padding}} for row in rows]
            shapes = [list(dict.fromkeys([*shapes[0], "doc"]))]

        form = Form(random.choice(JSON_FORMS)) if self.through_upsert else Form()
        if from_table and shapes[0]:
            rows = [{name: row[name] for name in shapes[0]} for row in rows]
            types = source.field_types(shapes[0], rows, case.table)
            kind = random.choice(["table", "records"]) if self.through_upsert else "table"
            form = Form(kind, case.call.payload_types(types))
        return replace(case, rows=[case.call.payload(row) for row in rows], form=form,
                       most_violations=random.choice([0, 0, 0, 1, 1, None]),
                       spare_rejects=random.choice([None, None, None, 0, 0, 0, 0, -1]))


def random_extra(random: Random, table: Table) -> str:
    extras = list(EXTRAS)
    if not table.partitioned_by:
        extras += UNPARTITIONED_EXTRAS
        if table.columns["a"].type == table.columns["b"].type:
            extras.append("ALTER TABLE t ADD UNIQUE (a), ADD FOREIGN KEY (b) REFERENCES t (a)"
                          + random.choice(["", " ON DELETE CASCADE", " ON DELETE SET NULL"]))
    return random.choice(extras)


def with_other_key_types(random: Random, table: Table) -> Table:
    """Types whose equal values differ in their bytes, or that have no hash function."""
    others = {"text": ["citext", "citext", "char(9)"], "int": ["numeric", "money", "bigint"]}
    fixed = {table.partitioned_by, *(column.doubles for column in table.columns.values())}
    return replace(table, columns={
        name: replace(column, type=random.choice(others[column.type]))
        if name in KEY_COLUMNS and name not in fixed else column
        for name, column in table.columns.items()})


def tangled_rows(random: Random, source: RowSource, shapes: list[list[str]], stored: list[Row],
                 size: int) -> list[Row]:
    """New rows, changes of stored ones, repeats, and rows that take over another's key."""
    tangle = random.choice([0.02, 0.2, 0.6])
    untouched = random.sample(stored, len(stored))
    met: list[Row] = []
    rows = []
    for _ in range(size):
        near = met[-random.choice([2, 20, size]):]
        if near and random.random() < tangle:
            like = random.choice(near)
            if random.random() < 0.5:
                name = random.choice(random.choice(source.table.indexes).columns)
                name = source.table.columns[name].doubles or name
                heir = untouched.pop() if untouched and random.random() < 0.5 else {}
                like = heir | {name: like[name]} if name in like else heir
        else:
            like = untouched.pop() if untouched and random.random() < 0.6 else {}
        rows.append(source.row(random.choice(shapes), like))
        met += [like, rows[-1]]
    return rows
