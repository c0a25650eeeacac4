"""What the modules for psycopg, Django and SQLAlchemy must all do."""

import math
import os
import unittest
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import psycopg

from article_upsert import DuplicateInput, KeyConflict, SetOnceViolation, TooManyDeletes

SCHEMA = (Path(__file__).parent.parent / "schema.sql").read_text()
KEYS = ["sso", "email"]
REFUSALS = (TypeError, ValueError, psycopg.ProgrammingError)
TOKYO = timezone(timedelta(hours=9))
VALUES = {
    "avatar": b"\x00\xff\\", "credits": 2**53 + 1, "ratio": 0.1 + 0.2,
    "balance": Decimal("12345678901234567890.0123456789"),
    "seen": datetime(2026, 3, 1, 0, 0, 0, 123456, TOKYO), "born": date(1990, 1, 1),
    "tags": ["a,b", 'say "hi"', "NULL", None, "\\"], "name": "Zoë's %s :x 🙂",
    "prefs": {"sizes": [1, 2.5, None], "big": 2**70}, "days": [date(2000, 2, 29)],
    "blobs": [b"\x00", b"{}"], "pause": timedelta(days=-1, microseconds=1), "token": UUID(int=7),
}


class DatabaseCase(unittest.TestCase):
    """Gives each test empty tables, and a connection that sees only what has been committed."""

    maxDiff = None

    def setUp(self):
        self.observer = self.enterContext(psycopg.connect(autocommit=True, prepare_threshold=None))
        self.observer.execute(SCHEMA)

    def stored(self, query):
        return self.observer.execute(query).fetchall()


class Contract:
    """A subclass has upsert() and sync(), which commit, and a model for each table."""

    loads_many = os.environ.get("LOADS_MANY") == "extension"

    def get(self, row, name):
        return getattr(row, name)

    def actions(self, results):
        return [result.action for result in results]

    def test_either_key_finds_the_row(self):
        [first] = self.upsert(self.User, {"email": "ann", "credits": 7}, keys=KEYS)
        self.assertEqual((first.ord, first.action, first.old, first.changed, first.error),
                         (1, "inserted", None, None, None))
        [second] = self.upsert(self.User, iter([{"sso": "s1", "email": "ann", "credits": 1}]),
                               keys=KEYS, columns={"credits": "add"})
        self.assertEqual((second.action, second.changed), ("updated", ["sso", "credits"]))
        self.assertEqual([self.get(row, "credits") for row in (second.old, second.new)], [7, 8])
        self.assertEqual(self.stored("SELECT sso, email FROM app.users"), [("s1", "ann")])
        self.assertEqual(self.upsert(self.User, [], keys=KEYS), [])

    def test_values_arrive_and_return_whole(self):
        [result] = self.upsert(self.User, {"email": "ann", **VALUES}, keys=KEYS)
        self.assertEqual(self.stored(f"SELECT {', '.join(VALUES)} FROM app.users"),
                         [tuple(VALUES.values())])
        returned = {name: self.get(result.new, name) for name in VALUES}
        returned.update(avatar=bytes(returned["avatar"]), blobs=list(map(bytes, returned["blobs"])))
        self.assertEqual(returned, VALUES)
        again = self.upsert(self.User, {"email": "ann", **VALUES}, keys=KEYS)
        self.assertEqual(self.actions(again), ["unchanged"])

    def test_floats_that_json_lacks(self):
        ratios = [math.nan, math.inf, -math.inf, -0.0, 5e-324]
        self.upsert(self.User, [{"email": str(ratio), "ratio": ratio, "balance": Decimal("NaN")}
                                for ratio in ratios], keys=KEYS)
        self.assertEqual(
            self.stored("SELECT ratio::text, balance::text FROM app.users ORDER BY email"),
            [(text, "NaN") for text in ("-0", "-Infinity", "5e-324", "Infinity", "NaN")])

    def test_an_enum_a_range_and_documents_that_are_no_objects(self):
        documents = ["text", '{"a": 1}', [None], 1.5, False]
        [result, *_] = self.upsert(self.User, [
            {"email": str(place), "prefs": document, "plan": self.professional,
             "stay": self.Range(date(2026, 1, 1), None)}
            for place, document in enumerate(documents)], keys=KEYS)
        self.assertEqual(self.get(result.new, "plan"), self.professional)
        self.assertEqual(
            self.stored("SELECT prefs, plan, stay::text FROM app.users ORDER BY email"),
            [(document, "professional", "[2026-01-01,)") for document in documents])

    def test_what_cannot_be_sent_is_refused_before_any_write(self):
        for bad in ({"prefs": {"x": math.nan}}, {"prefs": {"x": b"1"}}, {"prefs": self.json_null},
                    {"avatar": object()}, self.expression, ["a list"]):
            with self.subTest(bad), self.assertRaises(REFUSALS):
                self.upsert(self.User, [{"email": "ann"}, bad], keys=KEYS, max_rejects=-1)
        self.assertEqual(self.stored("SELECT FROM app.users"), [])

    def test_a_missing_field_stays_and_none_clears_in_one_batch(self):
        self.upsert(self.User, [{"email": name, "name": name, "prefs": {}, "credits": 5}
                                for name in "abc"], keys=KEYS)
        self.upsert(self.User, [{"email": "a"}, {"email": "b", "name": None, "prefs": None},
                                {"email": "c", "credits": 6}, {"email": "d"}], keys=KEYS)
        self.assertEqual(
            self.stored("SELECT name, prefs IS NULL, credits FROM app.users ORDER BY email"),
            [("a", False, 5), (None, True, 5), ("c", False, 6), (None, True, 0)])

    def test_max_rejects_counts_for_the_whole_batch(self):
        rows = [{"email": "a", "credits": None}, {"sso": "b", "credits": 1.5}, {"name": "c"},
                {"email": "d"}]
        with self.assertRaises(self.DriverError):
            self.upsert(self.User, rows, keys=KEYS, max_rejects=1)
        results = self.upsert(self.User, rows, keys=KEYS, max_rejects=3)
        self.assertEqual([result.error and result.error["code"] for result in results],
                         ["23502", "22P02", "22004", None])
        self.assertIs(results[1].error["input"], rows[1])
        self.assertIsNone(results[1].new)

    def test_the_four_errors(self):
        self.upsert(self.User, [{"sso": "1", "email": "a"}, {"sso": "2", "email": "b"}], keys=KEYS)
        with self.assertRaises(KeyConflict) as caught:
            self.upsert(self.User, {"sso": "1", "email": "b"}, keys=KEYS)
        self.assertIn("(email)=(b)", caught.exception.detail)
        self.assertIsInstance(caught.exception.__cause__, self.DriverError)
        with self.assertRaises(SetOnceViolation):
            self.upsert(self.User, {"sso": "3", "email": "b"}, keys=KEYS,
                        columns={"sso": "set_once"})
        with self.assertRaises(DuplicateInput):
            self.sync(self.User, [{"sso": "1"}, {"sso": "1"}], keys=KEYS)
        with self.assertRaises(TooManyDeletes):
            self.sync(self.User, [], keys=KEYS)

    def test_other_errors_stay_the_drivers(self):
        for row, options in (({"email": "a", "emial": 1}, {}), ({"email": "a"}, {"max_reject": 1})):
            with self.subTest(row), self.assertRaises(self.DriverError):
                self.upsert(self.User, row, keys=KEYS, **options)

    def test_a_sync_and_its_dry_run(self):
        self.upsert(self.User, [{"email": "a", "born": date(2000, 1, 1)},
                                {"email": "b", "born": date(2000, 1, 1)}, {"email": "c"}],
                    keys=KEYS)
        for dry_run, emails in ((True, "abc"), (False, "acd")):
            inserted, deleted = self.sync(self.User, [{"email": "a"}, {"email": "d"}], keys="email",
                                          scope={"born": date(2000, 1, 1)}, dry_run=dry_run)
            self.assertEqual((inserted.ord, self.get(inserted.new, "email")), (2, "d"))
            self.assertEqual((deleted.ord, deleted.new, self.get(deleted.old, "email")),
                             (None, None, "b"))
            self.assertEqual(self.stored("SELECT string_agg(email, '' ORDER BY email) "
                                         "FROM app.users"), [(emails,)])

    def test_a_list_is_no_scope(self):
        with self.assertRaises(self.DriverError):
            self.sync(self.User, [{"email": "a"}], keys="email", scope={"name": ["US", "CA"]})

    def test_a_marker_and_a_column_named_action(self):
        self.upsert(self.User, [{"email": "a"}, {"email": "b"}], keys=KEYS)
        results = self.upsert(self.User, [{"email": "a", "op": "d"},
                                          {"email": "b", "op": "u", "action": "login"}],
                              keys=KEYS, delete_when={"op": "d"})
        self.assertEqual(self.actions(results), ["deleted", "updated"])
        self.assertEqual(self.get(results[1].new, "action"), "login")

    def test_field_names_hold_in_keys_options_and_results(self):
        self.upsert(self.User, [{"nick": "a", "email": "a"}, {"email": "b", "name": "Bob"}],
                    keys=["nick", "email"])
        kept, skipped, conflict = self.upsert(
            self.User, [{"email": "b", "Alias": "b"}, {"email": "a", "name": "Ann"},
                        {"nick": "a", "email": "b"}],
            keys=["nick", "email"], rename={"Alias": "nick"}, columns={"nick": "fill"},
            only_if={"nick": [None, "z"]}, returning="nick", max_rejects=1)
        self.assertEqual((kept.changed, self.get(kept.new, "nick")), (["nick"], "b"))
        self.assertEqual(skipped.action, "skipped")
        self.assertEqual([match["key"] for match in conflict.error["matches"]], ["nick", "email"])
        [result] = self.upsert(self.User, {"email": "a"}, keys="*", returning=[])
        self.assertEqual((result.action, result.new), ("unchanged", None))

    def test_a_nested_payload(self):
        event = {"data": {"mail": "a", "at": 1700001215, "picture": b"\1", "other": {"x": 1}}}
        options = {"rename": {"data.mail": "email", "data.at": "seen", "data.picture": "avatar"},
                   "formats": {"seen": "unix_seconds"}, "unless": {"nick": "closed"}}
        self.upsert(self.User, event, keys=KEYS, **options)
        self.assertEqual(self.stored("SELECT email, seen, avatar FROM app.users"),
                         [("a", datetime(2023, 11, 14, 22, 33, 35, 0, timezone.utc), b"\1")])
        self.upsert(self.User, {"email": "a", "nick": "closed"}, keys=KEYS)
        self.assertEqual(self.actions(self.upsert(self.User, event, keys=KEYS, **options)),
                         ["skipped"])

    def save_orders(self, rows, **options):
        return self.upsert(
            self.Order, rows, keys="number",
            lookup={"customer_id": {"by": {"email": "customer"}}},
            children={
                "lines": {"table": self.Line, "keys": [("order_id", "sku")]},
                "tags": {"table": self.OrderTag, "keys": "order_id,tag_id", "as": "tag",
                         "position": "place",
                         "lookup": {"tag_id": {"by": {"name": "tag"}, "missing": "insert"}}}},
            **options)

    def test_children_and_lookups(self):
        self.upsert(self.Customer, {"id": 7, "email": "ann"}, keys="id")
        order = {"number": "N1", "customer": "ann", "tags": ["gift", "rush"],
                 "lines": [{"sku": "A", "qty": 2, "due": date(2026, 1, 1)}, {"sku": "B"}]}
        [first] = self.save_orders(order)
        self.assertEqual(self.get(first.new, "customer_id"), 7)
        self.assertEqual(self.stored("SELECT t.* FROM app.order_tags JOIN app.tags t ON id = place "
                                     "ORDER BY place"), [(1, "gift"), (2, "rush")])
        self.assertEqual(self.actions(self.save_orders(order)), ["unchanged"])

        [(kept,)] = self.stored("SELECT id FROM app.lines WHERE sku = 'A'")
        changed, bad = self.save_orders(
            [{"number": "N1", "lines": [{"sku": "A", "qty": 3}]},
             {"number": "N2", "lines": [{"sku": "A"}, {"sku": "B", "qty": 0}]}], max_rejects=1)
        self.assertEqual((changed.changed, bad.error["path"]), (["lines"], "lines[2]"))
        [(id, _, *line)] = self.stored("TABLE app.lines")
        self.assertEqual((id, line), (kept, ["A", 3, date(2026, 1, 1)]))
        self.assertEqual(self.stored("SELECT count(*) FROM app.order_tags"), [(2,)])

    def test_a_rollback_undoes_the_call(self):
        self.assertEqual(self.actions(self.upsert_and_roll_back(self.User, {"email": "a"})),
                         ["inserted"])
        self.assertEqual(self.stored("SELECT FROM app.users"), [])

    def test_100000_rows(self):
        if not self.loads_many:
            self.skipTest("another driver, version or edition does this")
        results = self.upsert(self.Tag, ({"name": f"t{n}"} for n in range(100_000)), keys="name")
        self.assertEqual((results[-1].ord, self.get(results[-1].new, "name")), (100_000, "t99999"))
        self.assertEqual(self.stored("SELECT count(*) FROM app.tags"), [(100_000,)])


class OrmContract(Contract):
    def test_a_columns_name_is_refused(self):
        with self.assertRaisesRegex(TypeError, "write 'nick'"):
            self.upsert(self.User, {"email": "a", "Nick Name": "x"}, keys=KEYS)
        with self.assertRaisesRegex(TypeError, "choose another name"):
            self.upsert(self.User, {"nick": "x"}, keys="nick", rename={"Nick Name": "name"})

    def test_a_fields_own_conversion_applies_everywhere(self):
        self.upsert(self.User, {"user": {"alias": "abc"}}, keys="nick",
                    rename={"user.alias": "nick"})
        self.assertEqual(self.stored('SELECT "Nick Name" FROM app.users'), [("cba",)])
        [result] = self.upsert(self.User, {"nick": "abc", "name": "Ann"}, keys="nick",
                               only_if={"nick": "abc"})
        self.assertEqual((result.action, result.new.nick), ("updated", "abc"))

    def test_the_orms_defaults_fill_a_new_row_and_spare_a_stored_one(self):
        self.upsert(self.Note, [{"slug": "a"}, {"slug": "b"}], keys="slug")
        self.assertEqual(self.stored("SELECT count(DISTINCT id), min(title), min(color) "
                                     "FROM app.notes"), [(2, "Untitled", "red")])
        self.observer.execute("UPDATE app.notes SET title = 'Mine', color = NULL")
        before = self.stored("TABLE app.notes ORDER BY slug")
        results = self.upsert(self.Note, [{"slug": "a"}, {"id": before[1][0]}], keys=["id", "slug"])
        self.assertEqual(self.actions(results), ["unchanged"] * 2)
        self.assertEqual(self.stored("TABLE app.notes ORDER BY slug"), before)

    def test_the_time_of_the_last_change_moves_with_a_change(self):
        self.upsert(self.Note, {"slug": "a"}, keys="slug")
        self.observer.execute("UPDATE app.notes SET updated = '2000-01-01'")
        [result] = self.upsert(self.Note, {"slug": "a", "title": "New"}, keys="slug")
        self.assertEqual(result.changed, ["title", "updated"])
        self.assertLess(abs(result.new.updated - datetime.now(TOKYO)), timedelta(minutes=5))

    def test_a_default_that_only_some_rows_need_is_never_lost_in_silence(self):
        with self.assertRaisesRegex(TypeError, "default of 'color'"):
            self.upsert(self.Note, [{"slug": "a", "color": "blue"}, {"slug": "b"}], keys="slug")
        rows = [{"slug": "a", "title": "A"}, {"slug": "b"}]
        with self.assertRaises(self.DriverError) as caught:
            self.upsert(self.Note, rows, keys="slug")
        self.assertIn("default of 'title'", caught.exception.__notes__[0])

        self.upsert(self.Note, [{"slug": slug, "title": "Mine"} for slug in "ab"], keys="slug")
        self.upsert(self.Note, rows, keys="slug")
        self.assertEqual(self.stored("SELECT title FROM app.notes ORDER BY slug"),
                         [("A",), ("Mine",)])

    def test_an_ignored_or_skipped_field_gets_its_default(self):
        self.upsert(self.Note, {"slug": "a", "title": "Theirs", "color": None}, keys="slug",
                    columns={"title": "ignore"}, skip_nulls=True)
        self.assertEqual(self.stored("SELECT title, color FROM app.notes"), [("Untitled", "red")])

    def test_a_null_step_of_a_path_clears_a_field_that_has_a_default(self):
        self.upsert(self.Note, {"slug": "a"}, keys="slug")
        self.upsert(self.Note, [{"slug": slug, "look": None} for slug in "ab"], keys="slug",
                    rename={"look.paint.name": "color"})
        self.assertEqual(self.stored("SELECT color FROM app.notes"), [(None,), (None,)])

    def test_an_ignored_field_still_marks_a_delete(self):
        for columns in ({"color": "ignore"}, {"*": "ignore"}):
            self.upsert(self.Note, {"slug": "a"}, keys="slug")
            self.upsert(self.Note, {"slug": "a", "color": "gone"}, keys="slug", columns=columns,
                        delete_when={"color": "gone"})
            self.assertEqual(self.stored("TABLE app.notes"), [])

    def test_a_constant_default_is_no_key(self):
        self.observer.execute("CREATE UNIQUE INDEX ON app.notes (color)")
        self.upsert(self.Note, {"slug": "a", "color": "red"}, keys="slug")
        results = self.upsert(self.Note, {"slug": "b"}, keys=["slug", "color"])
        self.assertEqual(self.actions(results), ["inserted"])

    def test_a_sync_makes_up_no_key_unless_it_is_told_to(self):
        self.upsert(self.Note, {"slug": "a"}, keys="slug")
        with self.assertRaises(self.DriverError):
            self.sync(self.Note, [{"slug": "b"}], keys="id")
        results = self.sync(self.Note, [{"slug": "b"}], keys="id", keyless="insert")
        self.assertEqual(self.actions(results), ["inserted", "deleted"])
