"""A batch that meets an error, a cancel or a deadlock at any step leaves nothing behind.

It either gets over the fault and ends like an undisturbed run, or fails with that fault and then
runs again in the same backend. State that outlives a rollback shows as a different outcome or,
under a sanitizer, as a crash.
"""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from random import Random

import psycopg
from models import tripwires
from models.batch_cases import Case
from models.tripwires import FAULTS, Layout
from support import Database, wait_until
from support.client import PATIENCE, Reply, must, scalar, send

from .batches import comparable, effects_so_far, first_difference
from .settings import seeded

# Rows that one statement of this transaction wrote share these two system columns.
WROTE_A_SET = """
    SELECT count(*) > count(DISTINCT (xmin::text, cmin::text)) FROM t WHERE age(xmin) <= 0"""


def check(database: Database, layouts: list[Layout], rounds: int, all_faults: bool) -> Counter:
    """Strikes each step with a deadlock, and with one other fault or all. Counts the outcomes."""
    outcomes: Counter = Counter()
    with database.connect() as connection, rival(database, connection):
        must(connection, f"""{tripwires.TRIP}
            SET statement_timeout = '{PATIENCE}s'; SET deadlock_timeout = '1ms';
            SET log_min_messages = fatal""")
        for number in range(rounds):
            with seeded(number) as random:
                for layout in layouts:
                    with committed(connection, layout.case(random)) as case:
                        Trial(connection, case, outcomes).run(random, all_faults, layout.most_steps)
    return outcomes


@contextlib.contextmanager
def rival(database: Database, connection: psycopg.Connection) -> Iterator[None]:
    """Holds a lock and waits for `connection`, which is in a real deadlock if it asks for it."""
    must(connection, f"SELECT pg_advisory_lock({tripwires.OWN_LOCK})")
    with database.connect() as other, ThreadPoolExecutor() as pool:
        pid = other.info.backend_pid
        must(other, f"SET deadlock_timeout = '1d'; SELECT pg_advisory_lock({tripwires.RIVAL_LOCK})")
        pool.submit(send, other, f"SELECT pg_advisory_lock({tripwires.OWN_LOCK})")
        try:
            wait_until(lambda: scalar(connection, f"SELECT pg_blocking_pids({pid})") != "{}")
            yield
        finally:
            connection.close()


@contextlib.contextmanager
def committed(connection: psycopg.Connection, case: Case) -> Iterator[Case]:
    """A batch queues for its keys only in a transaction that has not written yet."""
    must(connection, f"CREATE SCHEMA trial; SET search_path = trial, public; {case.set_up()}")
    yield case
    must(connection, "DROP SCHEMA trial CASCADE")


def batch(case: Case) -> str:
    return case.batch(-1 if case.spare_rejects is None else 0)


@dataclass
class Trial:
    connection: psycopg.Connection
    case: Case
    outcomes: Counter
    next_step: int = 0  # the first that the last batch to succeed did not come to

    def run(self, random: Random, all_faults: bool, most_steps: int) -> None:
        effects = self.effects()
        reply, undisturbed = self.attempt(self.case)
        assert not reply.code, self.described(reply.message)
        self.outcomes.update(self.effects() - effects)
        steps = range(1, self.next_step)
        for step in sorted(random.sample(steps, min(len(steps), most_steps))):
            self.outcomes["steps"] += 1
            some = [random.choice(["deadlock", "40P01"]), random.choice(list(FAULTS))]
            for fault in FAULTS if all_faults else some:
                # A second deadlock strikes while the batch runs again.
                again = FAULTS[fault] == "40P01" and random.random() < 0.3
                self.strike(fault, [step] + [step + random.choice(steps)] * again, undisturbed)

    def effects(self) -> Counter:
        return effects_so_far(self.connection, self.case)

    def strike(self, fault: str, steps: list[int], undisturbed: list) -> None:
        reply, outcome = self.attempt(self.case, fault, steps)
        where = f"{fault} at steps {steps}"
        struck = [int(position) for position, _, _, error in reply.rows
                  if error and json.loads(error)["message"] == tripwires.MESSAGE]
        if reply.code:
            # A batch runs again after a deadlock, and tolerates any number of bad rows if told to.
            may_fail = fault in ("cancel", "40001", "53200") or (
                fault in tripwires.ROW_FAULTS and self.case.spare_rejects is not None)
            assert may_fail and reply.code == FAULTS[fault], self.described(where, reply.message)
            verdict, (_, outcome) = "failed", self.attempt(self.case)
        elif struck:
            assert fault in tripwires.ROW_FAULTS and len(struck) == 1, self.described(
                where, f"rejected rows {struck}")
            verdict, undisturbed = "rejected", self.without_row(struck[0])
            del outcome[struck[0] - 1]
        else:
            # A session learns which statement to try first, so a batch may take fewer steps.
            is_reached = steps[0] < self.next_step
            assert fault != "cancel" or not is_reached, self.described(where, "the cancel was lost")
            verdict = "overcome"
        difference = first_difference(undisturbed, outcome)
        assert not difference, self.described(where, verdict, f"expected: {difference[0]}",
                                              f"got:      {difference[1]}")
        self.outcomes.update([verdict, f"{fault} {verdict}"])

    def without_row(self, position: int) -> list:
        rows = self.case.rows[:position - 1] + self.case.rows[position:]
        return self.attempt(replace(self.case, rows=rows))[1]

    def attempt(self, case: Case, fault: str = "",
                steps: Sequence[int] = ()) -> tuple[Reply, list]:
        """Returns the reply and all that the batch did, less the positions, and undoes it."""
        connection = self.connection
        must(connection, f"SELECT setval('steps', 1); {case.staging()}")
        reply = send(connection, f"BEGIN; {tripwires.armed(fault, steps)} {batch(case)}")
        assert reply.code != "08006", self.described(f"{fault} at steps {steps}", reply.message)
        outcome = []
        if not reply.code:
            assert [int(row[0]) for row in reply.rows] == list(range(1, len(case.rows) + 1))
            self.next_step = int(scalar(connection, "SELECT last_value FROM steps"))
            must(connection, tripwires.DISARM)
            self.outcomes["set-based" if scalar(connection, WROTE_A_SET) == "t"
                          else "row by row"] += bool(fault)
            outcome = comparable(connection, case, [(0, *row[1:]) for row in reply.rows])
        must(connection, "ROLLBACK" + "; DROP TABLE stage" * bool(case.staging()))
        locks = scalar(connection, "SELECT count(*) FROM pg_locks"
                                   " WHERE locktype = 'advisory' AND pid = pg_backend_pid()")
        assert locks == "1", self.described(f"{fault} at steps {steps}", "a lock is left")
        return reply, outcome

    def described(self, *complaints: str) -> str:
        case = self.case
        script = f"\n{tripwires.TRIP}\n{case.set_up()}{case.staging()}"
        return f"{script[:20000]}{batch(case)[:20000]};\n-- " + "\n-- ".join(complaints)
