"""What upsert_sync must do, worked out from the manual with sets and dictionaries."""

from collections import Counter
from dataclasses import dataclass, field

from . import sync_rules as rules
from .model import is_allowed, listed
from .sync_cases import Case
from .sync_rules import Input
from .sync_tables import Row
from .sync_writes import Write, Writes


@dataclass
class Result:
    ord: int | None
    action: str
    new: Row | None = None
    old: Row | None = None
    codes: set[str] = field(default_factory=set)


class Model:
    """After `run`, the call fails with one of `errors`, or gives `results` and leaves `rows`."""

    def __init__(self, case: Case) -> None:
        self.case, self.table, self.options = case, case.table, case.options
        self.inputs = [rules.read(case, ord, row) for ord, row in enumerate(case.inputs, 1)]
        self.in_scope = [row for row in case.stored if not row["hidden"]
                         and self.options.get("scope", {}).items() <= row.items()]
        self.by_key = {(key, value): row for key in self.table.keys for row in self.in_scope
                       if (value := key.value(row))}
        self.errors: set[str] = set()
        self.results: list[Result] = []
        self.rows = case.stored
        self.seen: set[str] = set()
        self.table_steps_in = False
        self.has_cycle = False

    def matches(self, input: Input) -> list[Row]:
        return [self.by_key[key] for key in input.keys.items() if key in self.by_key]

    def protected(self, input: Input) -> list[Row]:
        """The rows that it keeps from being deleted."""
        if self.displaces(input):
            return [input.match]
        rows = self.matches(input)
        if input.action and not input.codes:
            # A superseded input has meant the row that it would have claimed.
            displaced = [row for other in self.inputs if self.displaces(other)
                         for row in self.matches(other)]
            return rows[:1] + [row for row in rows[1:] if row not in displaced]
        return rows

    def displaces(self, input: Input) -> bool:
        return bool(self.options.get("conflicts") == "first_key" and input.match
                    and not input.codes)

    def deletable(self) -> list[Row]:
        """The live rows that the call answers for."""
        within = listed(self.options.get("within", []))
        groups = {tuple(map(input.values.get, within)) for input in self.inputs
                  if self.options.get("scope", {}).items() <= input.values.items()}
        return [row for row in self.in_scope if not row.get(self.options.get("soft_delete"))
                and (not within or tuple(map(row.get, within)) in groups)]

    def missing(self) -> list[Row]:
        """The only rows that may ever be deleted."""
        named = {row["id"] for input in self.inputs for row in self.protected(input)}
        return [row for row in self.deletable()
                if row["id"] not in named and self.options.get("delete", True)]

    def run(self) -> None:
        self.find_duplicates()
        self.claim()
        self.check_guards()
        self.write([*map(self.decide, self.inputs), *map(self.decide_missing, self.missing())])
        for input, result in zip(self.inputs, self.results):
            if input.is_new and result.action == "inserted":
                self.seen.add("key generated")
        rejected = [result for result in self.results if result.codes]
        if 0 <= self.options.get("max_rejects", 0) < len(rejected):
            self.seen.add("too many rejects")
            self.errors.update(*(result.codes for result in rejected))
        if not self.errors:
            self.note_spared_rows()

    def find_duplicates(self) -> None:
        if self.options.get("duplicates") == "last":
            last = {key: input for input in self.inputs for key in input.keys.items()}
            # The last of the highest version wins, but nothing stands in for a faulty last one.
            for input in reversed(self.inputs if "version" in self.options else []):
                for key in input.keys.items():
                    if not (input.codes or last[key].codes) and (
                            input.values["ver"] > last[key].values["ver"]):
                        last[key] = input
            for input in self.inputs:
                if any(last[key] is not input for key in input.keys.items()):
                    self.seen.add("earlier duplicate")
                    input.action = "skipped"
        else:
            uses = Counter(key for input in self.inputs for key in input.keys.items())
            for input in self.inputs:
                if any(uses[key] > 1 for key in input.keys.items()):
                    input.codes.add("23U03")

    def claim(self) -> None:
        claimed = set()
        for key in self.table.keys:
            # Rejected inputs claim too, or their rows would go to others.
            claims = [(input, row) for input in self.inputs if not input.match and not input.action
                      and (row := self.by_key.get((key, input.keys.get(key))))
                      and row["id"] not in claimed]
            for input, row in claims:
                input.match = row
                claimed.add(row["id"])
                if key != self.table.keys[0]:
                    self.seen.add("matched by a later key")
        for input in self.inputs:
            if input.match and any(row["id"] not in claimed for row in self.matches(input)):
                if self.options.get("conflicts") == "first_key":
                    self.seen.add("conflict settled")
                else:
                    input.codes.add("23U01")

    def check_guards(self) -> None:
        if self.options.get("delete", True):
            for input in self.inputs:
                if not input.keys and not input.is_new:
                    self.seen.add("no readable key")
                    self.errors |= input.codes
        deletes = sum(self.decide_missing(row).action == "deleted" for row in self.missing())
        claimed = [input.match for input in self.inputs]
        for input in self.inputs:
            # A superseded input claims nothing, but its keys may still find a row that is free.
            has_row = input.match or any(row not in claimed for row in self.matches(input))
            if deletes and input.has_unreadable_key and not has_row:
                self.seen.add("an unreadable key, and no row")
                self.errors |= input.codes
        total = len(self.deletable())
        match self.options.get("max_deletes"):
            case None:
                is_too_many = deletes > 100 and deletes * 4 > total or deletes and not self.inputs
                guard = "default limit" if self.inputs else "empty input"
            case str(share):
                is_too_many, guard = deletes * 100 > int(share[:-1]) * total, "limit as a share"
            case limit:
                is_too_many, guard = 0 <= limit < deletes, "limit as a number"
        if is_too_many:
            self.seen.add(guard)
            self.errors.add("23U04")

    def decide(self, input: Input) -> Result:
        if input.codes:
            return Result(input.ord, "rejected", codes=input.codes)
        if input.action:
            return Result(input.ord, input.action)
        if not input.match:
            if self.options.get("insert", True):
                return Result(input.ord, "inserted", rules.inserted(self.case, input.values))
            return Result(input.ord, "unmatched")
        action, new = rules.updated(self.case, input.values, input.match)
        if action[0].isdigit():
            return Result(input.ord, "rejected", codes={action})
        if action == "updated" and input.match.get(self.table.tombstone):
            self.seen.add("revived")
        return Result(input.ord, action, new, input.match if action == "updated" else None)

    def decide_missing(self, row: Row) -> Result:
        if not is_allowed(self.options, row):
            return Result(None, "skipped", new=row)
        return Result(None, "deleted", old=row,
                      new=rules.soft_deleted(self.case, row) if self.table.tombstone else None)

    def write(self, plan: list[Result]) -> None:
        planned = [(result, Write(result.old, result.new)) for result in plan
                   if result.action in ("inserted", "updated", "deleted")]
        writes = Writes(self.table, self.case.stored, [write for _, write in planned],
                        self.options.get("park", {}))
        self.has_cycle = bool(writes.on_cycles(self.table.indexes))
        writes.settle()
        for result, write in planned:
            if write.is_vetoed and write.new is None and self.table.has_policy:
                # The call cannot tell the trigger's doing from a policy's.
                self.errors.add("42501")
            elif write.is_vetoed:
                result.action, result.new, result.old = "skipped", write.old, None
            elif write.codes:
                result.action, result.new, result.codes = "rejected", None, write.codes
            elif self.table.trigger == "cancel" and write.new is None:
                self.seen.add("cancelled")
                self.errors.add("57014")
        self.table_steps_in = len(writes.successful()) < len(planned) or "57014" in self.errors
        self.results, self.rows = plan, writes.rows_afterwards()
        if not self.errors:
            self.seen |= writes.seen

    def note_spared_rows(self) -> None:
        """Names the rows that a careless sync would have deleted."""
        if not self.missing():
            return
        for input, given, result in zip(self.inputs, self.case.inputs, self.results):
            if self.matches(input):
                reasons = {result.action: result.action in ("rejected", "stale", "skipped"),
                           "skip_nulls": "skip_nulls" in self.options and None in given.values(),
                           "unknown_fields": "unknown_fields" in self.options and "extra" in given}
                self.seen |= {f"spared, {reason}" for reason, holds in reasons.items() if holds}
        live = [row for row in self.in_scope if not row.get(self.table.tombstone)]
        reasons = {
            "hidden": any(row["hidden"] for row in self.case.stored),
            "outside the scope": any(not row["hidden"] and row not in self.in_scope
                                     for row in self.case.stored),
            "not within": len(self.deletable()) < len(live)}
        self.seen |= {f"spared, {reason}" for reason, holds in reasons.items() if holds}
