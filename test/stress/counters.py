"""Histories of upsert: counters, revisions, deletes and reads that take no lock.

Every result carries the row before and after, so a lost increment or a second winner for one
revision leaves the round without a serial order. A result that does not hold a lock on all the
keys it sought is checked like a key conflict: it must be true at one instant of the committed
table, as changed by the earlier rows of its own batch.
"""

import itertools
import json
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import psycopg

from models.linearizability import Step
from models.operations import Client, Maker, Operation
from models.shapes import Shape
from support.client import json_literal, must

from . import history

DELETING = {"delete_when": {"op": "d"}}
ADDING = {"hits": "add", "title": "insert_only"}

# The options of each kind of call.
STYLES = {
    "count": {"columns": ADDING, **DELETING},
    "count without locks": {"columns": ADDING, "lock_unchanged": False, **DELETING},
    "count if there": {"columns": ADDING, "insert": False},
    "count or hide": {"columns": ADDING, "soft_delete": "hidden", **DELETING},
    "edit": {"columns": {"rev": "revision"}, **DELETING},
    "edit without locks": {"columns": {"rev": "revision"}, "lock_unchanged": False},
    "confirm": {"lock_unchanged": False},
    "fetch": {"columns": {"*": "insert_only"}, "lock_unchanged": False}}


class Page(NamedTuple):
    id: int
    tenant: int
    external_key: str
    slug: str
    title: str
    hits: int = 0
    rev: int = 0
    hidden: bool = False


class Input(NamedTuple):
    tenant: int
    fields: dict

    def is_held_by(self, row: Page) -> bool:
        return (row.external_key, row.slug) == (self.fields["external_key"], self.fields["slug"])


class Result(NamedTuple):
    action: str
    new: Page | None = None
    old: Page | None = None


def random_input(client: Client, style: str) -> Input:
    random, row = client.random, client.article()
    fields = {"external_key": row.external_key, "title": row.title,
              "slug": row.slug if random.random() < 0.3 else row.external_key.replace("e", "s")}
    if style.startswith("count"):
        fields["hits"] = random.randrange(4)
    elif style.startswith("edit"):
        fields["rev"] = random.choice([0, 0, 1, 1, 2])
    elif style == "confirm":
        fields["title"] = random.choice(["usual"] * 5 + ["other"])
    if "delete_when" in STYLES[style] and random.random() < 0.25:
        fields["op"] = "d"
    return Input(row.tenant, client.with_tenant(row, fields))


def call(style: str, is_batch: bool, client: Client) -> Operation:
    make = partial(random_input, client, style)
    inputs = client.several(make) if is_batch else [make()]
    data = [given.fields for given in inputs] if is_batch else inputs[0].fields
    options = STYLES[style] | {"max_rejects": -1 if is_batch else 0}
    return Operation(
        "SELECT coalesce(error->>'code', action), to_jsonb(new), to_jsonb(old)"
        f" FROM upsert(NULL::articles, {json_literal(data)},"
        f" {client.key_list('external_key', 'slug')}, {json_literal(options)})", inputs, style)


def singles(*styles: str) -> list[Maker]:
    return [partial(call, style, False) for style in styles or STYLES]


def batches(*styles: str) -> list[Maker]:
    return [partial(call, style, True) for style in styles or STYLES]


def plain_delete(client: Client) -> Operation:
    row = client.article()
    return Operation(f"DELETE FROM articles WHERE {client.where(row, 'slug', row.slug)}"
                     " RETURNING 'deleted', NULL, to_jsonb(articles)", [row], "plain", False)


def plain_count(client: Client) -> Operation:
    row = client.article()
    return Operation(
        f"UPDATE articles AS a SET hits = hits + 1 WHERE {client.where(row, 'slug', row.slug)}"
        " RETURNING 'updated', to_jsonb(a), to_jsonb(a) || jsonb_build_object('hits', hits - 1)",
        [row], "plain", False)


class Mix(history.Mix):
    def preparation(self) -> str:
        return ("ALTER TABLE articles ADD hits int DEFAULT 0, ADD rev int DEFAULT 0,"
                " ADD hidden boolean DEFAULT false")

    def stored(self, connection: psycopg.Connection, shape: Shape) -> frozenset:
        return frozenset(page(row) for (row,) in must(
            connection, "SELECT to_jsonb(articles) FROM articles"))

    def steps(self, event: history.Event) -> Iterator[tuple[int, Step]]:
        operation = event.operation
        during = partial(Step, event.sent, event.answered)
        rows = [("23U01", None, None)] if event.reply.code == "23U01" else event.reply.rows
        written: dict[int, Page | None] = {}
        lanes = itertools.count(1)
        for given, (action, new, old) in zip(operation.inputs, rows):
            seen = Result(action, page(new), None if action == "23U01" else page(old))
            if not operation.is_call:
                yield 0, during(partial(takes_effect, seen))
                continue
            options = STYLES[operation.effect]
            writes = action in ("inserted", "updated", "deleted")
            locks = writes or seen.new and options.get("lock_unchanged", True)
            if locks and given.is_held_by(seen.new or seen.old):
                yield 0, during(partial(is_due_and_takes_effect, given, options, seen), not writes)
            else:
                decided = partial(is_due, given, options, seen, dict(written))
                yield next(lanes), during(decided, True)
                if locks:
                    yield 0, during(partial(takes_effect, seen), not writes)
            if writes:
                written[(seen.new or seen.old).id] = seen.new


def page(document: str | None) -> Page | None:
    if document is None:
        return None
    row = {"tenant": 0} | json.loads(document)
    return Page(*(row[name] for name in Page._fields))


def is_due(given: Input, options: dict, seen: Result, written: dict[int, Page | None],
           state: frozenset) -> frozenset | None:
    rows = [*(row for row in state if row.id not in written), *filter(None, written.values())]
    return state if due(given, options, rows, seen.new and seen.new.id) == seen else None


def takes_effect(seen: Result, state: frozenset) -> frozenset | None:
    before = None if seen.action == "inserted" else seen.old or seen.new
    if before and before not in state:
        return None
    return state - {before} | {seen.new} - {None}


def is_due_and_takes_effect(given: Input, options: dict, seen: Result,
                            state: frozenset) -> frozenset | None:
    return None if is_due(given, options, seen, {}, state) is None else takes_effect(seen, state)


def due(given: Input, options: dict, rows: Iterable[Page], next_id: int | None) -> Result:
    """What the input must give if it runs alone on these rows."""
    fields = {name: value for name, value in given.fields.items() if name != "op"}
    rules, deletes = options.get("columns", {}), "op" in given.fields
    found = [row for row in rows if row.tenant == given.tenant
             and (row.external_key == fields["external_key"] or row.slug == fields["slug"])]
    if len(found) > 1:
        return Result("23U01")
    if not found:
        if deletes or not options.get("insert", True):
            return Result("unmatched")
        return Result("inserted", Page(next_id, **{"tenant": 0} | fields))

    [old] = found
    if "rev" in rules and fields["rev"] != old.rev:
        return Result("stale", old)
    if deletes and "soft_delete" not in options:
        return Result("deleted", None, old)
    if deletes or "*" in rules:
        new = old._replace(hidden=old.hidden or deletes)
    else:
        new = old._replace(**fields, hidden=old.hidden and "soft_delete" not in options)
        if "hits" in rules:
            new = new._replace(hits=old.hits + fields["hits"], title=old.title)
    if new == old:
        return Result("unchanged", old)
    return Result("deleted" if deletes else "updated",
                  new._replace(rev=old.rev + ("rev" in rules)), old)


COUNTS = Mix([singles("count", "count without locks", "count if there")] * 8, keys=2)
# Only a plain delete gets rid of a row whose revision has outrun those of the inputs.
EDITS = Mix([singles("edit", "edit without locks") * 3 + [plain_delete]] * 8, keys=2)
SINGLES = Mix([singles() + [plain_delete]] * 8)
BATCHES = Mix([batches() + [plain_delete]] * 4, keys=6)
LARGE_BATCHES = Mix([batches()] * 4, keys=120, may_deadlock=True, batch_sizes=range(33, 40),
                    operations_per_round=2)
EVERYTHING = Mix([singles() + batches() + [plain_delete, plain_count] * 2] * 6, keys=4,
                 may_deadlock=True)
MIXES = {"counts": COUNTS, "edits": EDITS, "single calls": SINGLES, "batches": BATCHES,
         "large batches": LARGE_BATCHES, "calls and plain writes": EVERYTHING}
