"""examples/contact-sync, on its file and on that file as spreadsheets save it."""

import csv
import io
import tempfile
from pathlib import Path

from support import EXAMPLES, PSQL, DatabaseTest

EXAMPLE = EXAMPLES / "contact-sync"
HEADER, *ROWS = csv.reader((EXAMPLE / "contacts.csv").read_text().splitlines())
RESULTS = ["updated", "updated", "stale", "unchanged", "inserted", "inserted", "stale", "inserted",
           "23U01", "22P02", "22008", "22004", "updated", "23U02", "23505", "23502"]
SYNCED = [
    ("C1", "ann@example.test", "555-01", "Ann A", {"prefs": {"tz": "UTC", "lang": "ja"}}, "12-10"),
    ("C10", "new@example.test", None, "New v2", {"b": 2}, "12-11"),
    ("C11", "other@example.test", None, "Other", {}, "12-10"),
    ("C2", "BOB@Example.test", "555-02", "Bob", {}, "12-10"),
    ("C3", "cat@example.test", "555-03", "Cat", {}, "12-01"),
    ("C4", "dan@example.test", "555-04", "Dan", {"vip": True}, "12-13"),
    ("C5", "gone@example.test", None, "Gone", {}, "12-01"),
    ("C6", "eve@example.test", None, "Eve", {}, "12-01"),
    ("C9", "gone@example.test", None, "New owner", {}, "12-10"),
]
UTF8 = "ENCODING 'UTF8'"


def saved(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue().encode(encoding)


def with_blanks_as(filler):
    return [HEADER, *([cell or filler for cell in row] for row in ROWS)]


class ContactSyncTest(DatabaseTest):
    maxDiff = None

    def setUp(self):
        super().setUp()
        self.database.run(*PSQL, "--file", EXAMPLE / "schema.sql")
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def sync(self, file, edits={}):
        """Runs the recipe, edited as its README says, and returns each row's action or code."""
        recipe = (EXAMPLE / "sync.sql").read_text()
        for old, new in edits.items():
            self.assertIn(old, recipe)
            recipe = recipe.replace(old, new)
        (self.directory / "contacts.csv").write_bytes(file)
        output = self.database.run(*PSQL, "--csv", "--tuples-only", input=recipe,
                                   cwd=self.directory)
        return [code or action for _, action, code in csv.reader(output.splitlines())]

    def rejects(self):
        with open(self.directory / "rejects.csv", newline="") as file:
            return list(csv.DictReader(file))

    def row_versions(self):
        return self.rows("SELECT id, xmin::text, ctid FROM contacts ORDER BY id")

    def assert_syncs(self, file, edits={}):
        self.assertEqual(self.sync(file, edits), RESULTS)
        self.assertEqual(self.rows("""
            SELECT crm_id, email, phone, name, attrs, to_char(src_ts, 'MM-DD')
            FROM contacts ORDER BY crm_id"""), SYNCED)

    def assert_refuses(self, file, message, edits={}):
        before = self.row_versions()
        with self.assertRaisesRegex(RuntimeError, message):
            self.sync(file, edits)
        self.assertEqual(self.row_versions(), before)

    def test_the_file_as_it_is(self):
        self.assert_syncs((EXAMPLE / "contacts.csv").read_bytes())
        self.assertEqual(
            [(row["line"], row["name"], row["code"]) for row in self.rejects()],
            [("10", "Ann or Dan", "23U01"), ("11", "Bad json", "22P02"),
             ("12", "Bad date", "22008"), ("13", "No keys", "22004"),
             ("15", "Somebody else", "23U02"), ("16", "Shares desk phone", "23505"),
             ("17", "", "23502")])

    def test_a_second_run_writes_nothing(self):
        self.sync(saved([HEADER, *ROWS]))
        before = self.row_versions()
        self.assertFalse({"inserted", "updated"} & set(self.sync(saved([HEADER, *ROWS]))))
        self.assertEqual(self.row_versions(), before)

    def test_too_many_rejects(self):
        self.assert_refuses(saved([HEADER, *ROWS]), r'null value in column "name"',
                            {"max_rejects => 100": "max_rejects => 6"})

    def test_crlf_and_byte_order_mark(self):
        self.assert_syncs(saved([HEADER, *ROWS], "utf-8-sig", lineterminator="\r\n"))

    def test_every_cell_quoted_after_a_byte_order_mark(self):
        self.assert_syncs(saved([HEADER, *ROWS], "utf-8-sig", quoting=csv.QUOTE_ALL))

    def test_empty_rows(self):
        empty = [""] * len(HEADER)
        self.assert_syncs(saved([empty, HEADER, empty, *ROWS[:4], empty, *ROWS[4:], empty]))
        self.assertEqual([self.rejects()[0][field] for field in ("line", "name")],
                         ["13", "Ann or Dan"])

    def test_blank_lines(self):
        file = saved([HEADER, [], *ROWS, ["  "], []], lineterminator="\r\n")
        self.assert_refuses(file, "missing data for column")
        self.assert_syncs(file, {
            "FROM 'contacts.csv'": r"""FROM PROGRAM 'grep -av "^\s*$" contacts.csv'"""})

    def test_semicolons(self):
        file = saved([HEADER, *ROWS], delimiter=";")
        self.assert_refuses(file, "missing data for column")
        self.assert_syncs(file, {UTF8: f"{UTF8}, DELIMITER ';'"})

    def test_tabs(self):
        self.assert_syncs(saved([HEADER, *ROWS], delimiter="\t"),
                          {UTF8: f"{UTF8}, DELIMITER E'\\t'"})

    def test_spaces_around_cells(self):
        self.assert_syncs(saved([f" {cell}\u00a0" for cell in row] for row in (HEADER, *ROWS)))

    def test_a_word_for_no_value(self):
        self.assert_syncs(saved(with_blanks_as("N/A")), {UTF8: f"{UTF8}, NULL 'N/A'"})

    def test_legacy_encoding(self):
        file = saved([HEADER, ["C20", "", "", "Zoë", "", "2026-12-10"]], "cp1252")
        self.assert_refuses(file, "invalid byte sequence")
        self.sync(file, {UTF8: "ENCODING 'WIN1252'"})
        self.assertEqual(self.value("SELECT name FROM contacts WHERE crm_id = 'C20'"), "Zoë")

    def test_an_ambiguous_date_is_not_guessed(self):
        file = saved([HEADER, ["C20", "", "", "Zoe", "", "10/12/2026"]])
        self.assertEqual(self.sync(file), ["22008"])
        self.assertEqual(self.sync(file, {"ISO, YMD": "ISO, DMY"}), ["inserted"])
        self.assertEqual(self.value("SELECT src_ts::date::text FROM contacts WHERE crm_id = 'C20'"),
                         "2026-12-10")

    def test_blank_keys_never_merge_rows(self):
        blanks = ["", " ", "\t", "\u00a0", "\u3000"] * 2
        rows = [[blank, blank, blank, f"Keyless {n}"] for n, blank in enumerate(blanks)]
        rows += [[blank, f"{n}@example.test", blank, "No id"] for n, blank in enumerate(blanks)]
        rows += [[f"N{n}", blank, blank, "No email"] for n, blank in enumerate(blanks)]
        file = saved([HEADER, *([*row, "", "2026-12-10"] for row in rows)], quoting=csv.QUOTE_ALL)
        self.assertEqual(self.sync(file), ["22004"] * 10 + ["inserted"] * 20)

    def test_other_layouts_are_refused(self):
        swapped = [[row[0], row[2], row[1], *row[3:]] for row in (HEADER, *ROWS)]
        title = ["Contacts"] + [""] * 5
        for rows in (swapped, ROWS, [title, HEADER, *ROWS], []):
            self.assert_refuses(saved(rows), "must begin with the row")
