"""A batch equals single calls, whatever reads or writes the table on the way."""

from models import behaviours
from models.lively_cases import COLUMNS, INDEXES, Lively
from models.tables import Table
from stress import batches
from stress.settings import IS_USUAL_RUN, scaled
from support import DatabaseTest
from support.client import must


class BehaviourTest(DatabaseTest):
    def check(self, group):
        for behaviour in group:
            with self.subTest(behaviour.name):
                outcomes = batches.check(self.connection, scaled(2), Lively(behaviour))
                outcomes += batches.check(self.connection, scaled(1),
                                          Lively(behaviour, through_upsert=True))
                if IS_USUAL_RUN:
                    self.assertGreater(outcomes[behaviour.name], 0, "it never had an effect")

    def test_ordinary_triggers(self):
        self.check(behaviours.ORDINARY)

    def test_statement_triggers_that_use_the_table(self):
        self.check(behaviours.STATEMENT_TRIGGERS)

    def test_row_triggers_that_depend_on_order(self):
        self.check(behaviours.ROW_TRIGGERS)

    def test_triggers_that_depend_on_order_through_other_tables(self):
        self.check(behaviours.THROUGH_OTHER_TABLES)

    def test_defaults_domains_checks_and_policies(self):
        self.check(behaviours.EXPRESSIONS)

    def test_every_pair_sets_up(self):
        # The long run pairs them at random.
        ordered = behaviours.in_order(behaviours.ALL)
        for partitioned_by in (None, "id"):
            table = Table({column.name: column for column in COLUMNS}, [INDEXES["id"]],
                          partitioned_by)
            for position, first in enumerate(ordered, 1):
                must(self.connection, f"BEGIN; {table.definition()}{behaviours.SUPPORT}"
                                      f"{first.definition()} SAVEPOINT first")
                for second in ordered[position:]:
                    must(self.connection, f"{second.definition()} ROLLBACK TO first")
                must(self.connection, "ROLLBACK")
