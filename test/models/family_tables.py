"""Random trees of tables that refer to each other, for `children` and `lookup`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

from .behaviours import OUTERMOST, trigger

LEVELS = 3

# Values of `v` that a table reacts to.
KEPT, FAILS_CHECK, TRIGGER_SKIPS, TRIGGER_RAISES = 3, 13, 14, 15

COLUMNS = f"""id bigint NOT NULL DEFAULT nextval('ids'), code int, pos int, label_id bigint,
  v int CHECK (v <> {FAILS_CHECK}), ver int, rev int, touched timestamptz, total int DEFAULT 0,
  gone boolean NOT NULL DEFAULT false, hidden boolean NOT NULL DEFAULT false"""

WRITES = "INSERT OR UPDATE OR DELETE"


@dataclass(eq=False)
class Node:
    """A table. Its name is also the field that holds its rows in a parent's input.

    `key` is the column that tells the children of one parent apart. `referenced` are the columns of
    the parent that its foreign key names.
    """

    name: str
    prefix: list[str]
    parent: "Node | None" = None
    referenced: list[str] = field(default_factory=list)
    key: str = "code"
    is_key_global: bool = False  # so that two parents can want the same child
    on_delete: str = "NO ACTION"
    has_second_link: bool = False
    has_label: bool = False
    partition_by: str | None = None
    triggers: list[str] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)

    @property
    def link(self) -> list[str]:
        return [column if column in self.prefix else f"p_{column}" for column in self.referenced]

    @property
    def key_columns(self) -> list[str]:
        return [*(self.link if self.parent and not self.is_key_global else self.prefix), self.key]

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def definition(self) -> Iterator[str]:
        name, prefix = self.name, "".join(f"{column}, " for column in self.prefix)
        links = "".join(f"{column} bigint NOT NULL, " for column in self.link or self.prefix)
        yield (f"CREATE TABLE {name} ({links}other bigint,\n  {COLUMNS})"
               + f" PARTITION BY HASH ({self.partition_by})" * bool(self.partition_by))
        for remainder in range(2) if self.partition_by else ():
            yield (f"CREATE TABLE {name}_{remainder} PARTITION OF {name}"
                   f" FOR VALUES WITH (MODULUS 2, REMAINDER {remainder})")
        yield f"ALTER TABLE {name} ADD UNIQUE ({', '.join(self.key_columns)})"
        if self.children:
            yield f"ALTER TABLE {name} ADD PRIMARY KEY ({prefix}id)"
        if self.has_second_link:
            yield (f"ALTER TABLE {name} ADD FOREIGN KEY ({prefix}other)"
                   f" REFERENCES {self.parent.name}")
        if self.parent:
            yield (f"ALTER TABLE {name} ADD FOREIGN KEY ({', '.join(self.link)}) REFERENCES"
                   f" {self.parent.name} ({', '.join(self.referenced)}) ON DELETE {self.on_delete}")
        if self.has_label:
            yield f"ALTER TABLE {name} ADD FOREIGN KEY ({prefix}label_id) REFERENCES labels"
        yield from map(self.trigger_definition, self.triggers)

    def trigger_definition(self, kind: str) -> str:
        names = {"table": self.name, "name": f"{self.name}_{kind}"}
        match kind:
            case "audit":
                return trigger(f"AFTER {WRITES}", f"""INSERT INTO audit VALUES (concat_ws(' ',
    '{self.name}', TG_OP, OLD.code, OLD.pos, OLD.v, 'to', NEW.code, NEW.pos, NEW.v));""",
                               when=OUTERMOST, **names)
            case "veto":
                return trigger("BEFORE INSERT OR UPDATE", f"""
    IF NEW.v = {TRIGGER_RAISES} THEN RAISE 'refused'; END IF;
    IF NEW.v = {TRIGGER_SKIPS} THEN RETURN NULL; END IF;""", **names)
            case "keeper":
                return trigger("BEFORE DELETE", "RETURN NULL;", when=f"OLD.v = {KEPT}", **names)
        is_parent = " AND ".join(f"{theirs} = coalesce(NEW.{ours}, OLD.{ours})"
                                 for ours, theirs in zip(self.link, self.referenced))
        return trigger(f"AFTER {WRITES}", f"""
    UPDATE {self.parent.name} SET total = total + coalesce(NEW.v, 0) - coalesce(OLD.v, 0)
    WHERE {is_parent};""", when=OUTERMOST, **names)

    def input_type(self, is_root: bool = False) -> Iterator[str]:
        """The type of its inputs, where they come as records."""
        for child in self.children:
            yield from child.input_type()
        fields = [*(f"{column} int" for column in self.prefix * is_root),
                  *["code int"] * (self.key == "code"), "v text", "ver int",
                  *["label text"] * self.has_label,
                  *(f"{child.name} {child.name}_input[]" for child in self.children)]
        yield f"CREATE TYPE {self.name}_input AS ({', '.join(fields)})"


@dataclass
class Tree:
    """`function` is called on `root`. Each `label_id` refers to the table `labels`."""

    root: Node
    function: str
    has_policy: bool
    inserts_labels: bool
    labels_ignore_case: bool

    def definition(self) -> str:
        prefix = "".join(f"{column}, " for column in self.root.prefix)
        name = "lower(name)" if self.labels_ignore_case else "name"
        statements = [
            "CREATE SEQUENCE ids", "CREATE TABLE audit (entry text)",
            "CREATE TABLE labels (tenant bigint, id bigint DEFAULT nextval('ids'), name text,"
            f" PRIMARY KEY ({prefix}id))",
            f"CREATE UNIQUE INDEX ON labels ({prefix}{name})",
            f"INSERT INTO labels ({prefix}name) SELECT * FROM"
            + " generate_series(1, 2)," * bool(prefix) + " unnest('{a,b,c}'::text[])",
            *(statement for node in self.root.walk() for statement in node.definition()),
            *self.root.input_type(is_root=True)]
        if self.has_policy:
            statements += ["GRANT ALL ON ALL TABLES IN SCHEMA public TO PUBLIC",
                           "GRANT ALL ON ids TO PUBLIC"]
            statements += [f"ALTER TABLE {node.name} ENABLE ROW LEVEL SECURITY;"
                           f" CREATE POLICY visible ON {node.name} USING (NOT hidden)"
                           for node in self.root.walk()]
        return "".join(f"{statement};\n" for statement in statements)

    def features(self) -> set[str]:
        nodes = list(self.root.walk())
        holds = {"policy": self.has_policy, "three levels": any(len(n.name) > 2 for n in nodes),
                 "partitions": any(node.partition_by for node in nodes),
                 "composite foreign key": any(len(node.link) > 1 for node in nodes),
                 "global key": any(node.is_key_global for node in nodes)}
        return {self.function, *(name for name in holds if holds[name]),
                *(f"{kind} trigger" for node in nodes for kind in node.triggers),
                *(f"keyed by {node.key}" for node in nodes)}


def random_tree(random: Random) -> Tree:
    def sometimes(share: float) -> bool:
        return random.random() < share

    def grow(node: Node, is_below_keeper: bool = False) -> Node:
        level = len(node.name)
        node.has_label = node.key == "label_id" or sometimes(0.3)
        # A cascade that a trigger cancels leaves an orphan, and a policy hides who cancelled.
        # With two such triggers in a line, it would matter which is asked first.
        may_keep = node.on_delete == "NO ACTION" and not has_policy and not is_below_keeper
        shares = {"audit": 0.5, "veto": 0.4, "keeper": 0.3 * may_keep, "total": 0.3 * (level > 1)}
        node.triggers = [kind for kind in shares if has_triggers and sometimes(shares[kind])]
        count = random.choice([1, 1, 2] if level == 1 else [0, 0, 1, 1, 2]) * (level < LEVELS)
        node.children = [grow(child_of(node, letter), is_below_keeper or "keeper" in node.triggers)
                         for letter in "ab"[:count]]
        if sometimes(0.25) and (prefix or not node.children and not node.is_key_global):
            node.partition_by = node.key_columns[0]
        return node

    def child_of(parent: Node, letter: str) -> Node:
        key = random.choice(["code", "code", "code", "pos", "label_id"])
        return Node(parent.name + letter, prefix, parent,
                    random.choice([[*prefix, "id"], [*prefix, "id"], parent.key_columns]), key,
                    is_key_global=key == "code" and not parent.parent and sometimes(0.3),
                    on_delete=random.choice(["NO ACTION", "NO ACTION", "CASCADE"]),
                    has_second_link=sometimes(0.1))

    prefix, has_policy, has_triggers = ["tenant"] * sometimes(0.4), sometimes(0.2), sometimes(0.5)
    return Tree(grow(Node("t", prefix)), random.choice(["upsert", "upsert", "upsert_sync"]),
                has_policy, inserts_labels=sometimes(0.6), labels_ignore_case=sometimes(0.3))
