"""Random tables for upsert_sync: the same columns, under varying constraints and triggers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import Any

from .sync_routes import ACTIONS, MEDDLERS, ROUTES, Reference

Row = dict[str, Any]

# No input gives `id` or `local`, so they show whether a row stayed the same row.
COLUMNS = {"id": "int", "tenant": "int", "grp": "int", "a": "int", "b": "text", "c": "text",
           "parent": "int", "v": "int", "note": "text", "tags": "text[]", "doc": "jsonb",
           "ver": "int", "local": "text", "locked": "boolean", "hidden": "boolean",
           "touched": "timestamp", "gone": "boolean", "gone_at": "timestamp"}
DEFAULTS = {"note": "none", "local": "new", "locked": False, "hidden": False, "gone": False}
BLANK = dict.fromkeys(COLUMNS) | DEFAULTS
LONG_AGO = "2020-01-01T00:00:00"
NOW = "now"
FIRST_NEW_ID = 100_000
# A further column, which only triggers write and no check compares.
EDITS = "edits"

# Values of `v` that the table reacts to.
FAILS_CHECK, TRIGGER_SKIPS, TRIGGER_RAISES = 13, 14, 15
# The BEFORE trigger keeps a row that has this in `local`.
UNDELETABLE = "kept by the trigger"

TRIGGERS = {
    None: "",
    "audit": """
        CREATE FUNCTION audit() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS
          'BEGIN INSERT INTO written VALUES (to_jsonb(NEW)); RETURN NULL; END';
        CREATE TRIGGER audit AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION audit();""",
    "veto": f"""
        CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
          IF TG_OP = 'DELETE' THEN
            RETURN CASE WHEN OLD.local <> '{UNDELETABLE}' THEN OLD END;
          ELSIF NEW.v = {TRIGGER_RAISES} THEN
            RAISE 'refused';
          END IF;
          RETURN CASE WHEN NEW.v IS DISTINCT FROM {TRIGGER_SKIPS} THEN NEW END;
        END $$;
        CREATE TRIGGER veto BEFORE INSERT OR UPDATE OR DELETE ON t
          FOR EACH ROW EXECUTE FUNCTION veto();""",
    "cancel": """
        CREATE FUNCTION cancel() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS
          'BEGIN PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(60); RETURN NULL; END';
        CREATE TRIGGER cancel AFTER DELETE ON t FOR EACH ROW EXECUTE FUNCTION cancel();"""}
MILD_TRIGGERS = [None, None, None, "audit", "veto"]

ABOVE = {
    None: "",
    "child": "CREATE TABLE whole (LIKE t); ALTER TABLE t INHERIT whole;",
    "partition": "CREATE TABLE whole (LIKE t) PARTITION BY RANGE (a);"
                 " ALTER TABLE whole ATTACH PARTITION t DEFAULT;"}


@dataclass(frozen=True)
class Index:
    """A unique index on `prefix` and `column`. With `tombstone` it leaves out deleted rows."""

    prefix: tuple[str, ...]
    column: str
    ignores_case: bool = False
    tombstone: str | None = None
    deferrable: bool = False
    primary: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.prefix, self.column)

    def value(self, row: Row) -> tuple | None:
        """None if the index cannot find the row."""
        values = tuple(row.get(column) for column in self.columns)
        if None in values or row.get(self.tombstone):
            return None
        return (*values[:-1], values[-1].lower()) if self.ignores_case else values

    def definition(self) -> str:
        columns = ", ".join(
            [*self.prefix, f"lower({self.column})" if self.ignores_case else self.column])
        if self.primary:
            return f"ALTER TABLE t ADD PRIMARY KEY ({columns});"
        if self.deferrable:
            return f"ALTER TABLE t ADD UNIQUE ({columns}) DEFERRABLE;"
        predicate = {None: "", "gone": " WHERE NOT gone", "gone_at": " WHERE gone_at IS NULL"}
        return f"CREATE UNIQUE INDEX ON t ({columns}){predicate[self.tombstone]};"


@dataclass(frozen=True)
class Table:
    """`above` makes t a `partition` or an inheritance `child` of the table `whole`."""

    indexes: tuple[Index, ...]
    keys: tuple[Index, ...]
    tombstone: str | None
    partition_by: str | None
    reference: Reference | None
    trigger: str | None
    has_policy: bool
    above: str | None = None
    meddler: str | None = None
    draws_key: bool = False  # the column `a` has a sequence

    @property
    def prefix(self) -> tuple[str, ...]:
        return self.indexes[0].prefix

    @property
    def required(self) -> set[str]:
        """A foreign key that sets NULL does so in the prefix too."""
        prefix = () if self.reference and self.reference.sets_null else ("tenant", "grp")
        return {*prefix, "note", *["a"] * self.indexes[0].primary}

    @property
    def rewrites_keys(self) -> bool:
        return bool(self.meddler) and MEDDLERS[self.meddler].rewrites_keys

    @property
    def lowers_key(self) -> bool:
        return bool(self.meddler) and MEDDLERS[self.meddler].lowers_key

    @property
    def has_plain_reference(self) -> bool:
        """Whether its foreign key, if any, is one whose every effect the model knows."""
        return not self.reference or (
            self.reference == Reference(self.reference.on_delete) and not self.reference.sets_null)

    @property
    def has_other_writers(self) -> bool:
        return bool(self.meddler) or not self.has_plain_reference

    def parent_of(self, row: Row) -> tuple | None:
        return self.indexes[0].value(row | {"a": row["parent"]}) if self.reference else None

    def definition(self) -> str:
        # From PostgreSQL 17 on, a partition cannot have an identity of its own.
        drawn = ("DEFAULT nextval('ids')" if self.above == "partition"
                 else f"GENERATED BY DEFAULT AS IDENTITY (START {FIRST_NEW_ID})")
        further = {
            "id": f" {drawn}", "v": f" CHECK (v <> {FAILS_CHECK})",
            "a": " DEFAULT nextval('ids')" * self.draws_key,
            **{column: " NOT NULL" for column in self.required},
            **{column: f" NOT NULL DEFAULT '{value}'" for column, value in DEFAULTS.items()}}
        columns = ",\n  ".join(f"{name} {type}{further.get(name, '')}"
                               for name, type in (COLUMNS | {EDITS: "int"}).items())
        partitioning = f" PARTITION BY HASH ({self.partition_by})" if self.partition_by else ""
        statements = [f"CREATE SEQUENCE ids START {FIRST_NEW_ID}; CREATE SEQUENCE meddled;",
                      f"CREATE TABLE t (\n  {columns}){partitioning};",
                      "CREATE TABLE written (new jsonb);",
                      "CREATE TABLE links (tenant int, grp int, a int);"]
        if self.partition_by:
            # The value 1, which most rows have, hashes to t1.
            statements += [f"CREATE TABLE t{n} PARTITION OF t"
                           f" FOR VALUES WITH (MODULUS 3, REMAINDER {(n + 1) % 3});"
                           for n in range(3)]
        statements += [index.definition() for index in self.indexes] + [ABOVE[self.above]]
        if self.reference:
            statements += [self.reference.definition(self.prefix)]
        if self.has_policy:
            statements += ["CREATE ROLE syncer; GRANT ALL ON t, ids TO syncer;",
                           "ALTER TABLE t ENABLE ROW LEVEL SECURITY;",
                           "CREATE POLICY visible ON t USING (NOT hidden);"]
        if self.meddler:
            statements += [MEDDLERS[self.meddler].definition("whole" if self.above else "t")]
        return "\n".join(filter(None, [*statements, TRIGGERS[self.trigger]]))


def random_table(random: Random) -> Table:
    def sometimes(share: float) -> bool:
        return random.random() < share

    prefix = random.choice([(), (), ("tenant",), ("tenant",), ("tenant", "grp")])
    tombstone = random.choice([None, None, None, None, "gone", "gone_at"])
    first = Index(prefix, "a", primary=sometimes(0.3))
    indexes, keys = [first], [first]
    for column in ("b", "c")[:random.choice([0, 1, 1, 1, 2])]:
        if sometimes(0.2):
            indexes.append(Index(prefix, column, deferrable=True))
            continue
        indexes.append(Index(prefix, column, ignores_case=sometimes(0.25),
                             tombstone=tombstone if sometimes(0.5) else None))
        if sometimes(0.6):
            keys.insert(len(keys) if sometimes(0.8) else 0, indexes[-1])

    partition_by = None
    if sometimes(0.3):
        partition_by = prefix[-1] if prefix else "a" if len(indexes) == 1 else None
    reference = None
    if not partition_by and sometimes(0.35):
        reference = Reference(random.choice(["NO ACTION", "NO ACTION", "RESTRICT", "CASCADE"]))
    trigger = random.choice([None] * 7 + ["audit"] * 3 + ["veto"] * 3 + ["cancel"])
    return Table(tuple(indexes), tuple(keys), tombstone, partition_by, reference, trigger,
                 has_policy=sometimes(0.25),
                 draws_key=not (prefix or first.primary or partition_by) and sometimes(0.6))


def table_with_reference(route: str, on_delete: str, random: Random) -> Table:
    """One whose foreign key can write to it."""
    table = random_table(random)
    # Only with a prefix can a partition refer to itself.
    while route == "partition" and not table.prefix and random.random() < 0.8:
        table = random_table(random)
    on_update = random.choice([*ACTIONS, *["NO ACTION"] * 3])
    table = replace(table, reference=Reference(on_delete, on_update, route), tombstone=None,
                    trigger=random.choice(MILD_TRIGGERS), partition_by=None, draws_key=False,
                    above="partition" if route == "above" else None)
    indexes = [index for index in table.indexes if not index.tombstone]
    if route in ("partitioned table", "partition") or route == "links" and random.random() < 0.3:
        table = replace(table, partition_by=(table.prefix or ["a"])[-1])
        indexes = indexes if table.prefix else indexes[:1]
    return replace(table, indexes=tuple(indexes),
                   keys=tuple(key for key in table.keys if key in indexes))


def table_with_meddler(meddler: str, above: str | None, random: Random) -> Table:
    """One with a trigger that writes to it, or to the table above it."""
    table = replace(random_table(random), meddler=meddler, above=above, draws_key=False,
                    trigger=random.choice(MILD_TRIGGERS))
    if table.lowers_key:
        key = Index(table.prefix, "b")
        table = replace(table, indexes=(Index(table.prefix, "a"), key), keys=(key,), reference=None,
                        tombstone=random.choice([None, "gone"]))
    if above == "child" or table.lowers_key and not table.prefix:
        table = replace(table, partition_by=None)
    return table


# Chance alone would leave some of these out of a short run.
WITH_OTHER_WRITERS: dict[str, Callable[[Random], Table]] = {
    **{f"{route}, {action}": partial(table_with_reference, route, action)
       for route in ROUTES for action in ACTIONS},
    **{f"{meddler}, as a {above or 'table'}": partial(table_with_meddler, meddler, above)
       for meddler in MEDDLERS for above in ABOVE}}
