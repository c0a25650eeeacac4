"""Which of a sync's writes the table accepts. The model looks at states, never at an order."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from .sync_tables import FAILS_CHECK, TRIGGER_RAISES, TRIGGER_SKIPS, UNDELETABLE, Index, Row, Table


class Unspecified(Exception):
    """The manual allows several outcomes."""


@dataclass(eq=False)
class Write:
    """An insert has no `old`, and a delete no `new`."""

    old: Row | None
    new: Row | None
    codes: set[str] = field(default_factory=set)
    is_vetoed: bool = False

    @property
    def succeeds(self) -> bool:
        return not self.codes and not self.is_vetoed

    def takes(self, index: Index) -> tuple | None:
        value = self.new and index.value(self.new)
        return None if self.old and index.value(self.old) == value else value

    def gives_up(self, index: Index) -> tuple | None:
        return Write(self.new, self.old).takes(index)


def reachable(start: Write, successors: Callable[[Write], list[Write]]) -> set[Write]:
    found: set[Write] = set()
    pending = [start]
    while pending:
        new = set(successors(pending.pop())) - found
        found |= new
        pending += new
    return found


class Writes:
    """Marks the writes that fail. `seen` names the situations that came up."""

    def __init__(self, table: Table, stored: list[Row], writes: list[Write], park: Row) -> None:
        self.table, self.stored, self.all, self.park = table, stored, writes, park
        self.seen: set[str] = set()
        self.givers = {(index, value): write for write in writes for index in table.indexes
                       if (value := write.gives_up(index))}

    def successful(self) -> list[Write]:
        return [write for write in self.all if write.succeeds]

    def rows_afterwards(self) -> list[Row]:
        written = {write.old["id"] for write in self.successful() if write.old}
        return [row for row in self.stored if row["id"] not in written] + [
            write.new for write in self.successful() if write.new]

    def settle(self) -> None:
        if not self.table.has_plain_reference:
            raise Unspecified("cascade")
        for write in self.all:
            self.check_alone(write)
        self.check_cycles()
        units = self.units()
        self.check_actions(units)
        while failures := (list(self.collisions()) or list(self.shared_failures(units))
                           or list(self.broken_references())):
            for write, code in failures:
                write.codes.add(code)
                write.is_vetoed = False
        self.check_rivals()
        self.add_further_codes(units)
        self.note_successes()

    def check_alone(self, write: Write) -> None:
        if self.table.trigger == "veto":
            if write.new is None:
                write.is_vetoed = write.old["local"] == UNDELETABLE
            elif write.new["v"] == TRIGGER_SKIPS:
                write.is_vetoed = True
            elif write.new["v"] == TRIGGER_RAISES:
                write.codes.add("P0001")
        if write.new and write.succeeds:
            if any(write.new[column] is None for column in self.table.required):
                write.codes.add("23502")
            if write.new["v"] == FAILS_CHECK:
                write.codes.add("23514")

    def awaited(self, write: Write, indexes: list[Index] | tuple[Index, ...]) -> list[Write]:
        """The writes that give up a value which this one takes."""
        return [giver for index in indexes
                if (giver := self.givers.get((index, write.takes(index))))]

    def on_cycles(self, indexes: list[Index] | tuple[Index, ...]) -> list[Write]:
        awaited = {write: self.awaited(write, indexes) for write in self.all}
        return [write for write in self.all if write in reachable(write, awaited.get)]

    def check_cycles(self) -> None:
        rigid = [index for index in self.table.indexes
                 if not index.deferrable and index.column not in self.park]
        for write in self.on_cycles(rigid):
            self.seen.add("cycle refused")
            write.codes.add("23505")
        if any(value is not None for value in self.park.values()):
            immediate = [index for index in self.table.indexes if not index.deferrable]
            cyclic = set(self.on_cycles(immediate))
            if any(len(cyclic.intersection(self.awaited(write, immediate))) > 1
                   for write in cyclic):
                raise Unspecified("swaps that share a row")

    def action(self, write: Write) -> str:
        return self.table.reference.on_update if write.new else self.table.reference.on_delete

    def awaited_relatives(self, write: Write) -> list[Write]:
        """A child waits for a new parent, and an old parent for its successor and its children."""
        table, parents = self.table, self.table.indexes[0]
        if not table.reference:
            return []

        def parent_before(child: Write) -> tuple | None:
            return child.old and table.parent_of(child.old)

        def new_parent(child: Write) -> tuple | None:
            parent = child.new and table.parent_of(child.new)
            return None if parent == parent_before(child) else parent

        lost = write.gives_up(parents)
        wanted = {new_parent(write), lost if self.action(write) == "NO ACTION" else None} - {None}
        successors = [other for other in self.all if other.takes(parents) in wanted]
        is_replaced = any(other.takes(parents) == lost for other in self.all)
        return successors + [other for other in self.all if lost and (
            parent_before(other) == lost or new_parent(other) == lost and not is_replaced)]

    def units(self) -> set[frozenset[Write]]:
        """The sets of writes that all wait for each other."""
        awaited = {write: self.awaited(write, self.table.indexes) + self.awaited_relatives(write)
                   for write in self.all}
        reach = {write: reachable(write, awaited.get) for write in self.all}
        return {frozenset(other for other in reach[write] if write in reach[other])
                for write in self.all if write in reach[write]}

    def check_actions(self, units: set[frozenset[Write]]) -> None:
        """An action fires when its whole unit is written, and meets the successor's children."""
        for unit in units if self.table.reference else ():
            wanted = {self.table.parent_of(write.new) for write in unit if write.new} - {None}
            if any(self.action(write) != "NO ACTION"
                   and write.gives_up(self.table.indexes[0]) in wanted for write in unit):
                raise Unspecified("an action within a cycle")

    def shared_failures(self, units: set[frozenset[Write]]) -> Iterator[tuple[Write, str]]:
        for unit in units:
            codes = {code for write in unit for code in write.codes}
            for write in unit:
                if codes and (write.is_vetoed or not write.codes):
                    yield from ((write, code) for code in codes)

    def collisions(self) -> Iterator[tuple[Write, str]]:
        """A row that keeps its value, for whatever reason, stops those who want it."""
        for index in self.table.indexes:
            kept = {index.value(row) for row in self.stored} - {None} - {
                write.gives_up(index) for write in self.successful()}
            yield from ((write, "23505") for write in self.successful()
                        if write.takes(index) in kept)

    def broken_references(self) -> Iterator[tuple[Write, str]]:
        table, rows = self.table, self.rows_afterwards()
        parents = table.indexes[0]
        missing = {table.parent_of(row) for row in rows} - {None, *map(parents.value, rows)}
        before = {row["id"]: table.parent_of(row) for row in self.stored}
        still_wanted = {table.parent_of(row) for row in rows
                        if table.parent_of(row) == before.get(row["id"])} - {None}
        for write in self.successful():
            lost = write.gives_up(parents)
            # Only NO ACTION lets another row take the parent's place.
            if lost in missing or lost in still_wanted and self.action(write) != "NO ACTION":
                if self.action(write) == "CASCADE":
                    raise Unspecified("cascade")
                yield write, "23503"
            elif write.new and table.parent_of(write.new) in missing:
                if (parents, table.parent_of(write.new)) in self.givers:
                    raise Unspecified("a child and its parent disagree")
                yield write, "23503"

    def check_rivals(self) -> None:
        for index in self.table.indexes:
            takers = defaultdict(list)
            for write in self.all:
                takers[write.takes(index)].append(write)
            if any(len(rivals) > 1 for value, rivals in takers.items() if value):
                raise Unspecified("two rows want one value")

    def add_further_codes(self, units: set[frozenset[Write]]) -> None:
        """A write with several faults may report any of them, or those of its cycle."""
        rows = self.rows_afterwards()
        held = {(index, index.value(row)) for index in self.table.indexes for row in rows}
        for write in self.all:
            if write.codes and write.new:
                if any(write.takes(index) and (index, write.takes(index)) in held
                       for index in self.table.indexes):
                    write.codes.add("23505")
                if self.table.reference:
                    write.codes.add("23503")
        for unit in units:
            for write in unit:
                write.codes.update(*(other.codes for other in unit))

    def note_successes(self) -> None:
        table = self.table
        cyclic = self.on_cycles(table.indexes)
        rigid = self.on_cycles([index for index in table.indexes if not index.deferrable])
        new_parents = {write.takes(table.indexes[0]) for write in self.successful()} - {None}
        lost_parents = {write.gives_up(table.indexes[0]) for write in self.successful()} - {None}
        for write in self.all:
            awaited = self.awaited(write, table.indexes)
            situations = {
                "cycle parked": write in rigid,
                "cycle deferred": write in cyclic and write not in rigid,
                "chain": write not in cyclic and any(
                    self.awaited(other, table.indexes) for other in awaited),
                "value of a deleted row reused": any(other.new is None for other in awaited),
                "child of a new parent": write.new and table.parent_of(write.new) in new_parents,
                "child of a lost parent": write.old and table.parent_of(write.old) in lost_parents,
            } if write.succeeds else {
                "chain broken": not all(other.succeeds for other in awaited),
                "delete refused": write.new is None and write.codes,
                "vetoed": write.is_vetoed}
            self.seen |= {name for name, holds in situations.items() if holds}
