"""What `children` and `lookup` mean: a write of each parent, and then a sync of each of its lists.

It makes those calls one at a time, without either option.
"""

import json
from collections import Counter

import psycopg

from models.family_calls import NOT_A_NUMBER, Call, Row, elements
from models.family_tables import Node
from support.client import json_literal, literal, must, send

OWN_OPTIONS = ("table", "keys", "via", "as", "position", "lookup", "children")
SYNC_OPTIONS = ("max_deletes", "duplicates")
WRITTEN = ("inserted", "updated", "deleted")


class Refused(Exception):
    """Its argument is the SQLSTATE."""


def without(row: Row, names: tuple | list) -> Row:
    return {name: value for name, value in row.items() if name not in names}


def condition(values: Row) -> str:
    return " AND ".join(["true", *(f"{name} = {literal(values[name])}" for name in values)])


def result(ord: int | None, action: str, code: str | None = None) -> Row:
    return {"ord": ord, "action": action, "new": None, "changed": None,
            "error": code and {"code": code}}


class OneByOne:
    """`seen` names the situations that came up."""

    def __init__(self, connection: psycopg.Connection, call: Call) -> None:
        self.connection, self.call, self.root = connection, call, call.tree.root
        self.scope = call.options.get("scope", {})
        self.seen: set[str] = set()

    def results(self) -> list[Row]:
        """Every failure is a reject here."""
        options = without(self.call.options, ("max_rejects", *SYNC_OPTIONS))
        inputs = [self.scope | item for item in self.call.inputs]
        keys = [tuple(item[column] for column in self.root.key_columns) for item in inputs]
        uses = Counter(keys)
        if self.call.tree.function == "upsert":
            self.seen |= {"repeated parent" for count in uses.values() if count > 1}
            return [self.family(ord, item, options) for ord, item in enumerate(inputs, 1)]

        deleting = without(options, ["version"]) | {"delete_when": "removed"}
        deletes = [self.family(None, dict(zip(self.root.key_columns, key), removed=True), deleting)
                   for key in self.live_keys() if key not in uses]
        results = []
        for ord, (item, key) in enumerate(zip(inputs, keys), 1):
            if uses[key] > 1 and "duplicates" not in self.call.options:
                results.append(result(ord, "rejected", "23U03"))
            elif key in keys[ord:]:
                results.append(self.superseded(ord, item, options))
            else:
                results.append(self.family(ord, item, options))
        return results + deletes

    def superseded(self, ord: int, item: Row, options: Row) -> Row:
        """It is skipped, unless it cannot even be read."""
        try:
            self.flat_row(self.root, options, item, item)
        except Refused as refusal:
            return result(ord, "rejected", refusal.args[0])
        if item.get("v") == NOT_A_NUMBER:
            return result(ord, "rejected", "22P02")
        return result(ord, "skipped")

    def live_keys(self) -> list[tuple]:
        return [tuple(row[column] for column in self.root.key_columns)
                for row in self.rows(self.root, self.scope)
                if not (row["gone"] and "soft_delete" in self.call.options)]

    def family(self, ord: int | None, item: Row, options: Row) -> Row:
        must(self.connection, "SAVEPOINT family")
        try:
            outcome = self.write_family(item, options) | {"ord": ord}
        except Refused as refusal:
            must(self.connection, "ROLLBACK TO family")
            outcome = result(ord, "rejected", refusal.args[0])
        must(self.connection, "RELEASE family")
        if outcome["action"] not in ("inserted", "unmatched"):
            self.note_spared_children(item, outcome["action"])
        return outcome

    def write_family(self, item: Row, options: Row) -> Row:
        row = self.flat_row(self.root, options, item, item)
        upsert = self.statement("upsert", self.root, [row], options)
        if not item.get("removed"):
            return self.with_lists(self.root, options, item, self.run(upsert)[0])
        if "soft_delete" not in options and self.would_delete(upsert):
            self.delete_children(self.root, self.stored_root(item))
        return self.run(upsert)[0]

    def with_lists(self, node: Node, options: Row, item: Row, parent: Row) -> Row:
        """Syncs the lists of a parent that has been written, and returns its final result."""
        if parent["action"] not in ("inserted", "updated", "unchanged"):
            return parent
        fields = [child.name for child in node.children if item.get(child.name) is not None
                  and self.sync_list(child, options["children"][child.name], item[child.name],
                                     parent["new"])]
        if not fields or parent["action"] == "inserted":
            return parent
        if parent["action"] == "unchanged":
            parent = self.touched(node, options.get("columns", {}), parent)
        return parent | {"action": "updated", "changed": parent["changed"] + fields}

    def touched(self, node: Node, rules: Row, parent: Row) -> Row:
        values = {"rev": "coalesce(rev, 0) + 1", "touched": "now()"}
        old = new = parent["new"]
        self.seen |= {"only children changed", *(f"{rule} for children" for rule in rules.values())}
        if rules:
            assignments = ", ".join(f"{column} = {values[column]}" for column in rules)
            [new] = self.run(f"UPDATE {node.name} SET {assignments} WHERE id = {old['id']}"
                             f" RETURNING to_jsonb({node.name})")
        return parent | {"new": new, "changed": [name for name in values if new[name] != old[name]]}

    def sync_list(self, node: Node, options: Row, items: list, parent: Row) -> bool:
        """Returns whether anything changed."""
        scope, items = self.scope_of(node, parent), elements(items, options)
        rows = [self.flat_row(node, options, item, scope) for item in items]
        flat = ({} if "delete" in options else {"max_deletes": -1}) | options | {
            "scope": scope, "results": "all"}
        if node.children and "soft_delete" not in options:
            for planned in self.run(self.statement("upsert_sync", node, rows,
                                                   flat | {"dry_run": True})):
                if planned["action"] == "deleted" and self.would_delete(
                        self.deletion(node, planned["old"])):
                    self.delete_children(node, planned["old"])
        results = [self.with_lists(node, options, items[each["ord"] - 1], each) if each["ord"]
                   else each for each in self.run(self.statement("upsert_sync", node, rows, flat))]
        self.seen |= {f"child {each['action']}" for each in results} | options.keys()
        return any(each["action"] in WRITTEN for each in results)

    def flat_row(self, node: Node, options: Row, item: Row, scope: Row) -> Row:
        lists = [child.name for child in node.children]
        if "skip_nulls" not in options and any(item.get(name, []) is None for name in lists):
            raise Refused("22004")
        row = without(item, ["label", *lists])
        if "label" in item:
            row["label_id"] = item["label"] and self.label_id(
                item["label"], {column: scope[column] for column in node.prefix})
        return row

    def label_id(self, name: str, tenant: Row) -> int:
        found = self.run(f"SELECT id FROM labels WHERE {condition(tenant)}"
                         f" AND lower(name) = lower({literal(name)})")
        if not found and not self.call.tree.inserts_labels:
            self.seen.add("label missed")
            raise Refused("23503")
        self.seen.add("label found" if found else "label made")
        values = tenant | {"name": name}
        return (found or self.run(f"INSERT INTO labels ({', '.join(values)}) VALUES"
                                  f" ({', '.join(map(literal, values.values()))}) RETURNING id"))[0]

    def delete_children(self, node: Node, parent: Row) -> None:
        for child in node.children:
            for row in self.rows(child, self.scope_of(child, parent)):
                self.seen.add("deleted with its parent")
                if self.would_delete(self.deletion(child, row)):
                    self.delete_children(child, row)
                    self.run(self.deletion(child, row))

    def would_delete(self, statement: str) -> bool:
        """Whether nothing but the row's children could stop it."""
        reply = send(self.connection, f"SAVEPOINT probe; {statement}")
        must(self.connection, "ROLLBACK TO probe; RELEASE probe")
        return reply.code == "23503" or any(json.loads(each)["action"] == "deleted"
                                            for (each,) in reply.rows)

    def note_spared_children(self, item: Row, action: str) -> None:
        parent = self.stored_root(item)
        for child in self.root.children if parent else ():
            reason = "soft delete" if action == "deleted" else action
            if action in ("unchanged", "updated"):
                reason = ("missing field" if child.name not in item
                          else "null field" if item[child.name] is None else None)
            if reason and self.rows(child, self.scope_of(child, parent)):
                self.seen.add(f"spared, {reason}")

    def stored_root(self, item: Row) -> Row | None:
        key = {column: item[column] for column in self.root.key_columns}
        return next(iter(self.rows(self.root, key)), None)

    def scope_of(self, node: Node, parent: Row) -> Row:
        return {ours: parent[theirs] for ours, theirs in zip(node.link, node.referenced)}

    def rows(self, node: Node, values: Row) -> list[Row]:
        return self.run(f"SELECT to_jsonb(r) FROM {node.name} AS r WHERE {condition(values)}")

    def deletion(self, node: Node, row: Row) -> str:
        return (f"DELETE FROM {node.name} WHERE id = {row['id']}"
                """ RETURNING '{"action": "deleted"}'""")

    def statement(self, function: str, node: Node, rows: list[Row], options: Row) -> str:
        return (f"SELECT to_jsonb(r) FROM {function}(NULL::{node.name}, "
                f"{json_literal(rows)}::jsonb, {literal([','.join(node.key_columns)])},"
                f" {json_literal(without(options, OWN_OPTIONS))}) AS r")

    def run(self, query: str) -> list:
        reply = send(self.connection, query)
        if reply.code:
            assert (reply.code.startswith(("22", "23", "P0")) or reply.code == "27000"
                    and self.call.may_suspect_a_trigger()), f"{query}\n{reply.message}"
            raise Refused(reply.code)
        return [json.loads(value) for (value,) in reply.rows]
