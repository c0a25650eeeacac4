"""Faults, schema changes, long use and bad input leave the server and the data in order."""

import unittest

from models.ddl_changes import CHANGES
from models.upsert_arguments import RelatedArguments, SyncArguments, UpsertArguments
from stress import arguments, ddl, documents, faults, memory
from stress.settings import scaled
from support import DatabaseTest


class FaultTest(unittest.TestCase):
    def test_acknowledged_writes_survive_and_no_batch_is_half_applied(self):
        faults.check(crashes=scaled(2))


class RobustnessTest(DatabaseTest):
    def test_schema_changes_against_running_calls(self):
        ddl.check(self.database, scaled(len(CHANGES)))

    def test_memory_is_flat_over_calls(self):
        memory.growth_over_calls(self.connection, scaled(20_000))

    def test_memory_is_flat_over_failing_calls(self):
        memory.growth_over_failures(self.connection, scaled(10_000))

    def test_memory_and_locks_are_flat_in_one_transaction(self):
        memory.growth_in_one_transaction(self.connection, scaled(50_000))

    def test_memory_is_flat_over_calls_of_upsert(self):
        memory.growth_over_calls(self.connection, scaled(20_000), memory.UPSERT_TURN)

    def test_memory_is_flat_over_failing_calls_of_upsert(self):
        memory.growth_over_failures(self.connection, scaled(10_000), memory.FAILING_UPSERTS)

    def test_the_plan_cache_is_bounded(self):
        memory.memory_after_field_sets(self.connection, scaled(10_000))

    def test_a_document_of_100_megabytes(self):
        documents.check(self.connection, scaled(100))


class RandomArgumentTest(DatabaseTest):
    def test_random_arguments(self):
        outcomes = arguments.check(self.connection, scaled(10_000))
        self.assertGreater(outcomes["succeeded"], outcomes.total() / 10)

    def test_random_arguments_of_upsert(self):
        outcomes = arguments.check(self.connection, scaled(8000), UpsertArguments)
        self.assertGreater(outcomes["succeeded"], outcomes.total() / 10)

    def test_random_arguments_of_upsert_sync(self):
        outcomes = arguments.check(self.connection, scaled(5000), SyncArguments)
        self.assertGreater(outcomes["succeeded"], outcomes.total() / 10)

    def test_random_arguments_for_related_tables(self):
        outcomes = arguments.check(self.connection, scaled(3000), RelatedArguments)
        self.assertGreater(outcomes["succeeded"], outcomes.total() / 10)
