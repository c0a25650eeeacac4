"""Random calls on a tree of tables: options for each level, and inputs with their lists."""

import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from support.client import json_literal, literal

from .family_tables import FAILS_CHECK, KEPT, TRIGGER_RAISES, TRIGGER_SKIPS, Node, Tree

Row = dict[str, Any]

NOT_A_NUMBER = "x"
STORED_LABELS, NEW_LABELS = ["a", "b", "c"], ["d", "e", "f"]


@dataclass(frozen=True)
class Call:
    """Before it, a policy comes to hide the rows for which `hidden` holds."""

    tree: Tree
    inputs: list[Row]
    options: dict[str, Any]
    form: str
    hidden: str

    def preparation(self) -> str:
        if not self.tree.has_policy:
            return ""
        # A sync that collides with a hidden row fails as a whole, which the sync's model checks.
        nodes = list(self.tree.root.walk())[self.tree.function == "upsert_sync":]
        return ("RESET ROLE; SET LOCAL session_replication_role = replica;\n"
                + "".join(f"UPDATE {node.name} SET hidden = {self.hidden};\n" for node in nodes)
                + "SET LOCAL session_replication_role = origin; SET LOCAL ROLE pg_read_all_data;\n")

    def statement(self) -> str:
        data = f"{json_literal(self.inputs)}::{self.form}"
        if self.form == "records":
            data = ("ARRAY(SELECT q FROM"
                    f" jsonb_populate_recordset(NULL::t_input, {json_literal(self.inputs)}) AS q)")
        keys = literal([",".join(self.tree.root.key_columns)])
        return (f"SELECT to_jsonb(r) FROM {self.tree.function}(NULL::t,\n  {data},\n"
                f"  {keys}, {literal(self.options)}) AS r")

    def may_suspect_a_trigger(self) -> bool:
        """A collision with a hidden row looks just like one with a key that a trigger rewrote."""
        return (self.tree.has_policy and "soft_delete" in str(self.options)
                and "veto trigger" in self.tree.features())

    def planted_faults(self, item: Row) -> set[tuple[str, str | None]]:
        """The SQLSTATE and `error.path` of each thing that is wrong with an input by itself."""
        return set(self.faults(self.tree.root, self.options, item, None))

    def faults(self, node: Node, options: Row, item: Row,
               path: str | None) -> Iterator[tuple[str, str | None]]:
        codes = {FAILS_CHECK: "23514", NOT_A_NUMBER: "22P02", TRIGGER_RAISES: "P0001"}
        if item.get("v") in codes:
            yield codes[item["v"]], path
        if item.get("label") in NEW_LABELS and not self.tree.inserts_labels:
            yield "23503", path
        for child in node.children:
            below = options["children"][child.name]
            where = f"{path}.{child.name}" if path else child.name
            if item.get(child.name, []) is None:
                yield "22004", where
            if "max_deletes" in below:
                yield "23U04", where
            items = elements(item.get(child.name) or [], below)
            keys = [str(each.get("label" if child.key == "label_id" else child.key)).lower()
                    for each in items]
            uses = Counter(keys)
            for place, (each, key) in enumerate(zip(items, keys), 1):
                if uses[key] > 1:
                    yield "23U03", f"{where}[{place}]"
                yield from self.faults(child, below, each, f"{where}[{place}]")


def elements(items: list, options: Row) -> list[Row]:
    """After `as` and `position`."""
    return [(item if isinstance(item, dict) else {options["as"]: item})
            | ({options["position"]: place} if "position" in options else {})
            for place, item in enumerate(items, 1)]


class Generator:
    """Most families are sent again with small changes, as by a form or a feed."""

    def __init__(self, random: Random, tree: Tree) -> None:
        self.random, self.tree = random, tree
        self.parents = random.choice([2, 4, 4, 8, 20])
        self.sent: dict[tuple, Row] = {}
        self.is_typed, self.spoil_share, self.shift = False, 0.0, 0

    def sometimes(self, share: float) -> bool:
        return self.random.random() < share

    def some_of(self, chances: dict[str, tuple[float, Any]]) -> Row:
        return {name: value for name, (share, value) in chances.items() if self.sometimes(share)}

    def call(self, revisions: dict[tuple, int]) -> Call:
        """`revisions` are those that the roots have now, by their keys."""
        random, is_sync = self.random, self.tree.function == "upsert_sync"
        root = self.tree.root
        form = random.choice(["jsonb", "jsonb", "jsonb", "json", "text", "records"])
        self.is_typed = form == "records"
        self.spoil_share = random.choice([0, 0, 0.02, 0.06])
        options = self.root_options()
        tenants = [1] if "scope" in options else [1, 2]
        keys = [(*[tenant] * bool(root.prefix), code)
                for code in range(1, self.parents + 1) for tenant in tenants[:1 + code % 2]]
        keys = list(dict.fromkeys(keys))
        keys = random.sample(keys, random.randint(len(keys) // 2 if is_sync else 1, len(keys)))
        if keys and self.sometimes(0.15 if is_sync else 0.4):
            keys += random.choices(keys, k=random.randint(1, 3))
        inputs = [self.family(key, options, revisions.get(key) or 0) for key in keys]
        for place, item in enumerate(inputs if is_sync else ()):
            # Whether an earlier duplicate with a null list is skipped or rejected is left open.
            if keys[place] in keys[place + 1:]:
                item |= {child.name: item.get(child.name) or [] for child in root.children}
        hidden = f"v IS NOT DISTINCT FROM 2 AND coalesce(code, pos, 0) % 3 = {random.randrange(9)}"
        return Call(self.tree, inputs, options, form, hidden)

    def root_options(self) -> Row:
        root, is_sync = self.tree.root, self.tree.function == "upsert_sync"
        options = self.options_of(root) | self.some_of({
            "max_rejects": (0.9, -1), "insert": (0.04, False),
            "scope": (0.4 * bool(root.prefix), {"tenant": 1}),
            "delete_when": (0.4 * (not is_sync and not self.is_typed), "removed")})
        if is_sync:
            options |= {"results": "all", "max_deletes": -1}
            options |= self.some_of({"duplicates": (0.5 * ("version" not in options), "last")})
        elif not self.is_typed and self.sometimes(0.2):
            options["columns"] = options.get("columns", {}) | {"rev": "revision"}
        return options

    def options_of(self, node: Node) -> Row:
        options = self.some_of({
            "columns": (0.3, {"touched": "touch"}), "version": (0.15, "ver"),
            "only_if": (0.08, {"v": [1, KEPT, None]}), "unless": (0.05, {"v": 2}),
            "skip_nulls": (0.25, True), "soft_delete": (0.12, "gone")})
        if node.has_label:
            options["lookup"] = {"label_id": {
                "by": {"name": "label", **{column: column for column in node.prefix}},
                **({"missing": "insert"} if self.tree.inserts_labels else {})}}
        if node.children:
            options["children"] = {child.name: self.child_options(child) for child in node.children}
        return options

    def child_options(self, node: Node) -> Row:
        options = {"table": node.name, "keys": ",".join(node.key_columns), **self.options_of(node)}
        is_scalar = not node.children and node.key != "pos" and "version" not in options
        options |= self.some_of({
            "via": (max(node.has_second_link, 0.1), node.link[-1]),
            "position": (max(node.key == "pos", 0.15), "pos"), "duplicates": (0.15, "last"),
            "as": (0.4 * is_scalar, "label" if node.key == "label_id" else "code")})
        return options | (self.some_of({"delete": (0.06, False)})
                          or self.some_of({"max_deletes": (0.08, 1)}))

    def family(self, key: tuple, options: Row, revision: int) -> Row:
        root = self.tree.root
        # A sync's inputs have no order, so none may want the child of another.
        is_apart = self.tree.function == "upsert_sync" or self.sometimes(0.7)
        self.shift = 10 * key[-1] * is_apart
        self.sent[key] = self.changed(root, self.sent.get(key) or self.new_item(root, key[-1]))
        item = dict(zip(root.key_columns, key))
        if "delete_when" in options and self.sometimes(0.25):
            item |= {"removed": True, "ver": 2} | self.some_of({root.children[0].name: (0.3, [])})
        else:
            item |= self.as_sent(root, options, self.sent[key])
        if options.get("columns", {}).get("rev"):
            item["rev"] = revision
        if "scope" in options and not self.is_typed and self.sometimes(0.7):
            del item["tenant"]
        return item

    def new_item(self, node: Node, number: int) -> Row:
        item = {"v": self.random.randint(1, KEPT), "ver": 1}
        if node.key == "code":
            item["code"] = number + self.shift * node.is_key_global
        if node.has_label:
            labels = STORED_LABELS + NEW_LABELS * self.tree.inserts_labels
            item["label"] = labels[number % len(labels)]
        return item | {child.name: [self.new_item(child, number)
                                    for number in self.random.sample(range(3),
                                                                     self.random.randint(0, 3))]
                       for child in node.children}

    def changed(self, node: Node, item: Row) -> Row:
        random = self.random
        item = item | self.some_of({"v": (0.15, random.randint(1, KEPT)),
                                    "ver": (0.15, random.randint(1, 3))})
        for child in node.children:
            items = [self.changed(child, each) for each in item[child.name] if self.sometimes(0.88)]
            new = self.new_item(child, random.randrange(5))
            name = "label" if child.key == "label_id" else "code"
            if self.sometimes(0.25) and all(each.get(name, 0) != new.get(name) for each in items):
                items.insert(random.randint(0, len(items)), new)
            item[child.name] = items
        return item

    def as_sent(self, node: Node, options: Row, item: Row) -> Row:
        """With some fields left out, and at times something wrong."""
        random, item = self.random, copy.copy(item)
        if "label" in item and self.tree.labels_ignore_case and self.sometimes(0.3):
            item["label"] = item["label"].upper()
        for child in node.children:
            below = options["children"][child.name]
            items = [self.as_sent(child, below, each) for each in item[child.name]]
            if items and self.sometimes(self.spoil_share):
                items.append(items[0])
            if "as" in below and not self.is_typed:
                items = [each[below["as"]] if self.sometimes(0.8) else each for each in items]
            item[child.name] = items
            if self.sometimes(0.12 if "skip_nulls" in options else self.spoil_share):
                item[child.name] = None
            elif self.sometimes(0.05):
                item[child.name] = []
        if self.sometimes(self.spoil_share):
            vetoed = [TRIGGER_SKIPS, TRIGGER_RAISES] * ("veto" in node.triggers)
            item["v"] = random.choice([FAILS_CHECK, NOT_A_NUMBER, *vetoed])
        elif "label" in item and self.sometimes(self.spoil_share + 0.02):
            item["label"] = random.choice([NEW_LABELS[0], *[None] * (node.key != "label_id")])
        optional = ["v", *["label"] * (node.key != "label_id"), *(c.name for c in node.children)]
        return {name: value for name, value in item.items()
                if self.is_typed or name not in optional or self.sometimes(0.87)}
