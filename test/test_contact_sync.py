"""examples/contact-sync, on its file and on that file as people save it."""

import csv
import io
import shutil
import tempfile
from pathlib import Path

from support import EXAMPLES, PSQL, DatabaseTest

EXAMPLE = EXAMPLES / "contact-sync"
FILE = (EXAMPLE / "contacts.csv").read_bytes()
HEADER, *ROWS = csv.reader(FILE.decode().splitlines())
REPORT = [("updated", "Bob, Jr."), ("updated", "Cat"), ("updated", "Dan"), ("updated", "Eve"),
          ("rejected", "Gil"), ("rejected", "Somebody else"), ("inserted", "Zoë"),
          ("rejected", "Ivy"), ("rejected", "Ivy again"), ("deleted", "Fay")]
REJECTS = [("7", "C7", "22008"), ("8", "C88", "23U02"), ("10", "C10", "23U03"),
           ("11", "C11", "23U03")]
SYNCED = [
    ("C1", "ann@example.test", "555-01", "Ann", "1990-03-04", None, False),
    ("C2", "bob@example.test", None, "Bob, Jr.", None, "Met at a fair", False),
    ("C3", "cat@example.test", "555-04", "Cat", "1985-11-12", None, False),
    ("C4", "dan@example.test", "555-05", "Dan", None, None, False),
    ("C5", "eve@example.test", None, "Eve", None, "Owes us lunch", False),
    ("C6", "fay@example.test", "555-06", "Fay", None, None, True),
    ("C7", "gil@example.test", None, "Gil", "1979-02-28", None, False),
    ("C8", "hal@example.test", None, "Hal", None, None, False),
    ("C9", "zoe@example.test", "555-06", "Zoë", "2001-05-06", None, False),
]


def saved(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue().encode(encoding)


class ContactSyncTest(DatabaseTest):
    maxDiff = None

    def setUp(self):
        super().setUp()
        self.database.run(*PSQL, "--file", EXAMPLE / "schema.sql")
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree(EXAMPLE, self.directory, dirs_exist_ok=True)

    def add_copy_option(self, option):
        script = self.directory / "load.sql"
        script.write_text(script.read_text().replace("ENCODING 'UTF8'", option))

    def sync(self, file, *options):
        """Returns the report: the line, action, contact and details of each change."""
        (self.directory / "Ann's export.csv").write_bytes(file)
        output = self.database.run(*PSQL, "--csv", "--tuples-only", "--set=file=Ann's export.csv",
                                   *options, "--file=sync.sql", cwd=self.directory)
        return list(csv.reader(io.StringIO(output)))

    def rejects(self, fields=("line", "crm_id", "code")):
        with open(self.directory / "rejects.csv", newline="") as file:
            return [tuple(row[field] for field in fields) for row in csv.DictReader(file)]

    def row_versions(self):
        return self.rows("SELECT id, xmin::text, ctid FROM contacts ORDER BY id")

    def assert_syncs(self, file):
        self.assertEqual([(action, name) for _, action, name, _ in self.sync(file)], REPORT)
        self.assertEqual(self.rows("""
            SELECT crm_id, email, phone, name, born::text, notes, deleted_at IS NOT NULL
            FROM contacts ORDER BY id"""), SYNCED)

    def assert_refuses(self, file, message):
        before = self.row_versions()
        with self.subTest(message), self.assertRaisesRegex(RuntimeError, message):
            self.sync(file)
        self.assertEqual(self.row_versions(), before)

    def test_the_file_as_it_is(self):
        self.assert_syncs(FILE)
        self.assertEqual(self.rejects(), REJECTS)

    def test_a_preview_changes_nothing_and_reports_what_the_run_does(self):
        before = self.row_versions()
        preview = self.sync(FILE, "--set=preview=on")
        self.assertEqual(self.row_versions(), before)
        self.assertEqual(self.rejects(), REJECTS)
        self.assertIn(["4", "updated", "Cat", 'phone: "555-03" -> "555-04"'], preview)
        self.assertEqual(self.sync(FILE), preview)

    def test_a_second_run_writes_nothing(self):
        self.sync(FILE)
        before = self.row_versions()
        self.assertEqual({action for _, action, _, _ in self.sync(FILE)}, {"rejected"})
        self.assertEqual(self.row_versions(), before)

    def test_two_contacts_swap_phones(self):
        self.sync(FILE.replace(b"555-05", b"555-03"))
        self.assertEqual(self.rows("SELECT id, phone FROM contacts WHERE id IN (3, 4) ORDER BY id"),
                         [(3, "555-04"), (4, "555-03")])

    def test_every_cell_quoted_with_crlf_after_a_byte_order_mark(self):
        self.assert_syncs(saved([HEADER, *ROWS], "utf-8-sig", lineterminator="\r\n",
                                quoting=csv.QUOTE_ALL))

    def test_blank_lines_and_empty_rows_count_as_lines(self):
        self.assert_syncs(saved([[], HEADER, ["  "], [""] * 5, *ROWS[:4], [""] * 2, *ROWS[4:], []],
                                lineterminator="\r\n"))
        self.assertEqual(self.rejects()[0], ("11", "C7", "22008"))

    def test_trailing_commas(self):
        self.assert_syncs(saved([[*HEADER, ""], *(row + [""] * (n % 3)
                                                  for n, row in enumerate(ROWS))]))

    def test_spaces_around_cells_and_a_typed_header(self):
        header = ["CRM ID", "E-mail", "Phone", "Name", "Born"]
        self.assert_syncs(saved([f" {cell}\u00a0" for cell in row] for row in (header, *ROWS)))

    def test_a_word_for_no_value(self):
        self.add_copy_option("ENCODING 'UTF8', NULL 'N/A'")
        self.assert_syncs(saved([cell or "N/A" for cell in row] for row in (HEADER, *ROWS)))

    def test_legacy_encoding(self):
        file = saved([HEADER, *ROWS], "cp1252")
        self.assert_refuses(file, "invalid byte sequence")
        self.add_copy_option("ENCODING 'WIN1252'")
        self.assert_syncs(file)

    def test_other_layouts_are_named(self):
        rows = [HEADER, *ROWS]
        self.assert_refuses(saved(rows, delimiter=";"), "has semicolons")
        self.assert_refuses(saved(rows, delimiter=";", quoting=csv.QUOTE_ALL), "has semicolons")
        self.assert_refuses(saved(rows, delimiter="\t"), "has tabs")
        self.assert_refuses(saved(rows, lineterminator="\r"), "line ends of old Macs")
        self.assert_refuses(b"sep=,\n" + FILE, 'begins with a "sep=" line')
        self.assert_refuses(b"Our contacts,,,,\n\n" + FILE, 'begins with a title.*"Our contacts"')
        self.assert_refuses(b"Names and email; May\n" + FILE, "begins with a title")
        self.assert_refuses(saved(ROWS), "has no header")
        self.assert_refuses(saved(row[::-1] for row in rows), 'has the columns "born,name,')
        self.assert_refuses("Café clients\n".encode("cp1252") + FILE, "begins with a title")
        self.assert_refuses(saved(rows, "utf-16"), "is UTF-16")
        self.assert_refuses(b"", "is empty")

    def test_stray_quotes(self):
        unclosed = FILE.replace(b",Cat", b',"Cat')
        for file in (unclosed, unclosed.replace(b",Eve", b',Eve"'),
                     FILE.replace(b",Cat", b',Cat "Kitty" Lee')):
            self.assert_refuses(file, "has a stray quote.* on line 4")

    def test_quotes_within_a_quoted_cell(self):
        self.sync(FILE.replace(b",Cat", b',"Cat ""Kitty"", Lee"'))
        self.assertEqual(self.value("SELECT name FROM contacts WHERE crm_id = 'C3'"),
                         'Cat "Kitty", Lee')

    def test_a_wrong_number_of_cells(self):
        self.assert_refuses(FILE[:FILE.index(b",Cat")], '(?s)missing data.*line 4: "C3,')
        self.assert_refuses(FILE.replace(b",Cat", b",Lee, Cat"), '(?s)extra data.*line 4: "C3,')

    def test_a_date_is_never_guessed(self):
        for date in ("03/04/90", "10/12/26", "10-12-26", "03/04/1990", "900304", "32936", "today"):
            with self.subTest(date):
                self.sync(FILE.replace(b"1990-03-04", date.encode()))
                line, born, message = self.rejects(("line", "born", "message"))[0]
                self.assertEqual((line, born), ("2", date))
                self.assertIn("write it as YYYY-MM-DD", message)
        self.assertEqual(self.rows("SELECT born::text, deleted_at FROM contacts WHERE id = 1"),
                         [("1990-03-04", None)])

    def test_a_run_in_which_every_row_is_rejected_fails(self):
        self.assert_refuses(saved([HEADER, *([*row[:4], "1/2/03"] for row in ROWS)]),
                            "has no row that fits")
        self.assertEqual(len(self.rejects()), len(ROWS))

    def test_too_many_rejects(self):
        bad_rows = [[f"N{n}", "", "", "New", "2001-02-30"] for n in range(101)]
        self.assert_refuses(saved([HEADER, ROWS[0], *bad_rows]), "out of range")

    def test_a_file_without_rows_deletes_nobody(self):
        self.assert_refuses(saved([HEADER]), "would delete")

    def test_blank_keys(self):
        blanks = ["", " ", "\t", "\u00a0", "\u3000"] * 2
        self.assert_refuses(saved([HEADER, *ROWS, [" ", "\u00a0", "", "Nobody", ""]]),
                            "has neither a crm_id nor an email on line 12")
        rows = [[blank, f"{n}@example.test", blank, "No id", ""] for n, blank in enumerate(blanks)]
        rows += [[f"N{n}", blank, blank, "No email", ""] for n, blank in enumerate(blanks)]
        report = self.sync(saved([HEADER, *rows], quoting=csv.QUOTE_ALL))
        self.assertEqual([action for _, action, _, _ in report[:20]], ["inserted"] * 20)
