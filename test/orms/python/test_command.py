"""The command, on files as people save them."""

import contextlib
import csv
import io
import json
import os
import pty
import subprocess
import sys
import tempfile
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path

from contract import DatabaseCase

from article_upsert.command.cli import run

COMMAND = Path(sys.executable).with_name("article-upsert")
HEADER = ["crm_id", "email", "name", "born", "price"]
ROWS = [["C1", "ann@example.test", "Ann", "1990-03-04", "1.5"],
        ["C2", "", 'Bob "B"; Jr.,\tII \\N', "", "1200"],
        ["C3", "", "Zoë\nLee", "2001-05-06", ""]]
STORED = [("C1", "ann@example.test", "Ann", date(1990, 3, 4), Decimal("1.5")),
          ("C2", None, ROWS[1][2], None, 1200), ("C3", None, "Zoë\nLee", date(2001, 5, 6), None)]
OBJECTS = [{name: cell or None for name, cell in zip(HEADER, row)} for row in ROWS]


def saved(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\r\n", **dialect}).writerows(rows)
    return text.getvalue().encode(encoding)


FILE = saved([HEADER, *ROWS])
PLAIN = b"crm_id,name,born\nC1,Ann,\nC2,Bob,\nC3,Cat,\nC4,Dan,\n"


class CommandCase(DatabaseCase):
    def setUp(self):
        super().setUp()
        self.observer.execute("""
            CREATE DOMAIN app.birthday AS date;
            CREATE TABLE app.contacts (
                id serial PRIMARY KEY, crm_id text UNIQUE, email text UNIQUE, name text,
                born app.birthday, price numeric CHECK (price >= 0), seen timestamptz,
                wall timestamp, days date[], prefs jsonb)""")
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(contextlib.chdir(self.directory))

    def command(self, status, file, *options, verb="load", table="app.contacts", name="input",
                keys=("crm_id", "email")):
        """Runs it in this process, and returns all that it prints."""
        Path(name).write_bytes(file if isinstance(file, bytes) else file.encode())
        output = io.StringIO()
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            actual = run([verb, table, name, *(f"--key={key}" for key in keys), *options])
        self.assertEqual(actual, status, output.getvalue())
        self.assertNotIn("Traceback", output.getvalue())
        return output.getvalue()

    def contacts(self, columns=", ".join(HEADER)):
        return self.stored(f"SELECT {columns} FROM app.contacts ORDER BY crm_id")

    def assert_clean(self, file, *options, **arguments):
        with self.subTest(file):
            self.observer.execute("TRUNCATE app.contacts")
            self.command(0, file, *options, **arguments)
            self.assertEqual(self.contacts(), STORED)

    def assert_refused(self, file, message, *options, **arguments):
        with self.subTest(file[:200]):
            before = self.contacts("xmin::text, *")
            self.assertRegex(self.command(2, file, *options, **arguments), message)
            self.assertEqual(self.contacts("xmin::text, *"), before)

    def rejects(self):
        with open("rejects.csv", newline="") as file:
            return list(csv.DictReader(file))


class TableFileTest(CommandCase):
    def test_delimiters_line_ends_quotes_and_a_byte_order_mark(self):
        for delimiter, end in zip(",;\t|", ("\n", "\r\n", "\r", "\n")):
            self.assert_clean(saved([HEADER, *ROWS], "utf-8-sig", delimiter=delimiter,
                                    lineterminator=end, quoting=csv.QUOTE_ALL))
        self.assert_clean(b"sep=;\r\n" + saved([HEADER, *ROWS], delimiter=";"))
        self.assert_clean(saved([HEADER, *ROWS], delimiter="~"), "--delimiter=~")

    def test_blank_rows_spaces_and_trailing_delimiters(self):
        self.assert_clean(saved([[], HEADER, ["  "], [""] * 5, ROWS[0], [""] * 2, *ROWS[1:], []]))
        self.assert_clean(saved([f" {cell}\xa0" for cell in row] for row in (HEADER, *ROWS)))
        self.assert_clean(saved([*row, ""] for row in (HEADER, *ROWS)))
        self.assert_clean(saved([HEADER, *([*row, ""] for row in ROWS)]))
        self.assert_clean(saved([cell or "N/A" for cell in row] for row in (HEADER, *ROWS)),
                          "--null=N/A")

    def test_headers_in_any_order_and_spelling(self):
        header = ["CRM ID", "E-mail", "NAME", " Born", "Price"]
        self.assert_clean(saved(row[::-1] for row in (header, *ROWS)), keys=["Crm-Id"])
        self.assert_clean(saved([["Nr", *HEADER[1:], "Extra"], *([*row, "x"] for row in ROWS)]),
                          '--options={"rename": {"nr": "crm_id"}, "unknown_fields": "ignore"}')

    def test_a_header_that_finds_no_column_or_two(self):
        self.assert_refused("crm_id,emial\n", 'line 1: .*"emial". Did you mean email')
        self.assert_refused("crm_id,Email,E-mail\n", '"Email" and "E-mail" are both for email')
        self.assert_refused(",crm_id\n0,C1\n", "cell 1 of the header has no name")
        self.observer.execute('ALTER TABLE app.contacts ADD "Name" text')
        self.assert_refused("crm_id,NAME\n", "could be Name or name")
        self.command(0, "crm_id,Name\nC1,Ann\n")
        self.assertEqual(self.contacts('name, "Name"'), [(None, "Ann")])

    def test_a_title_a_missing_or_second_header_and_a_total(self):
        titled = b"Names; email, May\r\n\r\n" + FILE
        self.assert_refused(titled, "line 1 seems to be a title.*--skip-lines=2",
                            '--options={"unknown_fields": "ignore"}')
        self.assert_clean(titled, "--skip-lines=2")
        self.assert_refused(saved(ROWS), "line 1 must be a header")
        self.assert_refused(PLAIN + PLAIN, "line 6 repeats the header")
        self.assert_refused("\n", "is empty")
        self.assert_refused(PLAIN + b"Total,4,\n", "line 6 seems to be a total")
        self.command(0, PLAIN + b"Total,4,\n", "--trust-layout")

    def test_a_total_with_no_blank_cell_or_above_other_rows(self):
        self.assert_refused("crm_id,price\nC1,1.5\nTOTAL,1.5\n", "line 3 seems to be a total")
        self.assert_refused(PLAIN.replace(b"C3,Cat", b"Subtotal,2"), "line 4 seems to be a total")
        self.assert_refused(PLAIN + b",Total:,\nSaved in May,,\n", "line 6 seems to be a total")
        self.command(0, "name,crm_id,born\nTotal,C1,\nAnn,C2,\n")
        self.assertEqual(self.contacts("name"), [("Total",), ("Ann",)])

    def test_other_encodings_and_workbooks(self):
        for encoding, line in (("cp1252", 4), ("utf-16", 1), ("utf-16-le", 1)):
            file = saved([HEADER, *ROWS], encoding)
            self.assert_refused(file, f"line {line} is not text.*--encoding")
            self.assert_clean(file, f"--encoding={encoding}")
        self.assert_refused(FILE.decode().encode("utf-16")[:-1], "is not text", "--encoding=utf-16")
        self.assert_refused(PLAIN.replace(b"Bob", b"B\0b"), "line 3 is not text")
        self.assert_refused(b"PK\3\4\x14\0", "is a workbook")

    def test_stray_quotes(self):
        opened = PLAIN.replace(b"Bob", b'"Bob')
        self.assert_refused(opened, "line 3 has a quote that is never closed")
        self.assert_refused(opened.replace(b"Dan", b'"Dan"'), "line 3 has a stray quote")
        closed = opened.replace(b"Dan", b'Dan"')
        self.assert_refused(closed, "line 3 seems to have a stray quote.* line 5")
        self.assert_refused(opened + b"x" * 10_000_001, "line 3 has a stray quote, or a cell")
        self.command(0, closed.replace(b"Ann", b'Ann "A" Lee'), "--trust-layout")
        self.assertEqual(self.contacts("name"), [('Ann "A" Lee',), ("Bob,\nC3,Cat,\nC4,Dan",)])

    def test_a_file_that_is_cut_short_or_has_a_cell_too_many(self):
        self.assert_refused(PLAIN[:-3], "line 5 has 2 cells.*cut short")
        self.assert_refused(FILE[:FILE.index(b"Lee")], "line 4 .*cut short")
        self.assert_refused(PLAIN.replace(b"Bob", b"Lee, Bob"), "line 3 has 4 cells")
        self.assertIn("line 2 has no line end", self.command(0, "crm_id,name\nC1,An"))

    def test_blank_keys_do_not_match(self):
        blanks = ["", " ", "\t", "\xa0", "\u3000", "\u200b"] * 2
        self.command(0, saved([HEADER[:2], *([f"C{n}", blank] for n, blank in enumerate(blanks))],
                              quoting=csv.QUOTE_ALL))
        self.assertEqual(self.contacts("email"), [(None,)] * 12)

    def test_a_date_is_never_guessed(self):
        for born in ("03/04/90", "10-12-26", "03/04/1990", "900304", "32936", "today", "4 Mar 90"):
            self.assert_refused(f"crm_id,born\nC1,{born}\n", "line 2.*--date-format")
        self.assert_refused('crm_id,days\nC1,"{2001-02-03,03/04/90}"\n', "line 2.*YYYY-MM-DD")
        self.assert_refused("crm_id,born\nC1,1989-12-31T15:00Z\n", "line 2.*would drop")
        self.assert_refused("crm_id,wall\nC1,2026-01-01 09:00+09\n", "line 2.*would drop")
        self.assert_refused("crm_id,born\nC1,03/13/90\n", "does not fit", "--date-format=%d/%m/%y")
        self.assert_refused(FILE, "lacks the day", "--date-format=%m/%Y")

    def test_a_date_format_that_would_drop_pm_or_the_zone(self):
        for cell, form, advice in (("03:00 PM", "%H:%M %p", "%I and %p"),
                                   ("12:30", "%I:%M", "%I and %p"),
                                   ("15:00 UTC", "%H:%M %Z", "%Z")):
            self.assert_refused(f"crm_id,seen\nC1,4/3/2026 {cell}\n", advice,
                                f"--date-format=%d/%m/%Y {form}")
        self.command(0, "crm_id,seen\nC1,4/3/2026 03:00 PM +0100\n",
                     "--date-format=%d/%m/%Y %I:%M %p %z")
        self.assertEqual(self.contacts("seen"), [(datetime(2026, 3, 4, 14, tzinfo=timezone.utc),)])

    def test_dates_that_can_mean_one_thing(self):
        spellings = ["1990-03-04", "1990/3/4", "1990.03.04", "19900304", "4 March 1990",
                     "04-Mar-1990", "Mar 4, 1990", "1990-03-04 00:00:00", "04/03/90"]
        self.command(0, saved([["crm_id", "born", "seen"], *(
            [born, born, "2026-01-01T09:00:00.123456+09:00"] for born in spellings)]),
            "--date-format=%d/%m/%y")
        self.assertEqual(set(self.contacts("born, seen")),
                         {(date(1990, 3, 4), datetime(2026, 1, 1, 0, 0, 0, 123456, timezone.utc))})

    def test_a_number_is_never_guessed(self):
        german = "crm_id;price\nC1;1.200\nC2;12,5\nC3;1.234,5\n"
        self.assert_refused(german, 'line 3: "12,5".*--decimal', "--max-rejects=-1")
        self.assert_refused("crm_id;price\nC1;5\nC2;1.200\n", 'line 3: "1.200".*--decimal')
        self.assert_refused("crm_id,price\nC1,12,5\n", "line 2 has 3 cells.*decimal comma")
        self.assert_refused("crm_id;price\nC1;12.5\n", "does not fit --decimal", "--decimal=,")
        english = 'crm_id,price\nC1,"1,200"\nC2,12.5\nC3,"1,234.5"\n'
        for file, sign in ((german, ","), (english, ".")):
            self.command(0, file, f"--decimal={sign}")
            self.assertEqual(self.contacts("price::text"), [("1200",), ("12.5",), ("1234.5",)])
        self.command(0, "crm_id;price\nC1;1.200\nC2;12.5\n")
        self.assertEqual(self.contacts("price::text")[0], ("1.200",))

    def test_a_lookup_that_is_named_like_its_column_is_read_as_the_parents(self):
        options = {"lookup": {"Customer": {"by": {"Mail": "Customer"}, "missing": "insert"}}}
        self.command(0, "number;customer\nN1;ann@example.test\nN2;1.200\n", "--decimal=,",
                     "--options", json.dumps(options), table="app.orders", keys=["number"])
        self.assertEqual(self.stored('SELECT "Mail" FROM app.customers ORDER BY 1'),
                         [("1.200",), ("ann@example.test",)])


class JsonFileTest(CommandCase):
    def test_an_array_and_json_lines(self):
        lines = "".join(json.dumps(row, ensure_ascii=False) + "\r\n\r\n" for row in OBJECTS)
        for file in (json.dumps(OBJECTS), "\ufeff\n" + json.dumps(OBJECTS, indent=2), lines,
                     lines.replace("crm_id", "crmId")):
            self.assert_clean(file)

    def test_missing_null_and_exact_numbers(self):
        self.command(0, FILE)
        self.command(0, '{"CRM ID": "C1", "name": null, "price": 0.10000000000000000001,'
                        ' "prefs": {"a": [1.0, "\\t"]}}')
        self.assertEqual(self.contacts("name, born, price::text, prefs::text")[0],
                         (None, date(1990, 3, 4), "0.10000000000000000001", '{"a": [1.0, "\\t"]}'))

    def test_blank_keys_do_not_match(self):
        self.observer.execute("""ALTER TABLE app.contacts DROP CONSTRAINT contacts_email_key;
                                 CREATE UNIQUE INDEX ON app.contacts (lower(email))""")
        for ids, keys in (("ab", ["crm_id", "email"]), ("cd", ["*"])):
            self.command(0, json.dumps([{"crm_id": id, "email": "", "name": ""} for id in ids]),
                         keys=keys)
        self.assertEqual(self.contacts("email, name"), [(None, "")] * 4)

    def test_a_blank_finds_no_parent(self):
        options = {"lookup": {"Customer": {"by": {"Mail": "buyer"}, "missing": "insert"}}}
        self.command(0, '{"number": "N1", "buyer": ""}', "--options", json.dumps(options),
                     table="app.orders", keys=["number"])
        self.assertEqual(self.stored('SELECT "Customer" FROM app.orders'), [(None,)])

    def test_a_word_for_null_is_refused_and_not_ignored(self):
        self.assert_refused('{"crm_id": "C1", "email": "N/A"}', "--null is for", "--null=N/A")

    def test_rows_that_cross_the_blocks_in_which_it_is_read(self):
        rows = [{"crm_id": f"{n:04}", "name": "é" * (n % 97), "prefs": [True, -1.5e3, None]}
                for n in range(3000)] + [{"crm_id": "long", "name": "x" * 300_000, "prefs": None}]
        self.command(0, json.dumps(rows))
        self.assertEqual(self.contacts("crm_id, name, prefs"),
                         [tuple(row.values()) for row in rows])

    def test_broken_json_names_its_line(self):
        text = json.dumps([{"crm_id": "C1"}, {"crm_id": "C2"}], indent=1)
        self.assert_refused(text[:-1], "line 8.*cut short")
        self.assert_refused(text[:-7], "line 6.*cut short")
        self.assert_refused(text.replace('"C2"', "'C2'"), "line 6 is not JSON")
        self.assert_refused(text.replace('"C2"', "NaN"), "line 5: JSON has no NaN")
        self.assert_refused(text + text, "line 8: expected the end")
        self.assert_refused('[["C1"]]', "line 1: expected a row")
        self.assert_refused('{"crm_id": "C1"}\n{"emial": ""}', "line 2.*Did you mean email")
        self.assert_refused(text.encode("utf-16"), "line 1 is not text", name="input.json")
        self.assert_refused("", "is empty", name="input.json")

    def test_dates_are_checked_along_paths(self):
        file = '{"crm_id": "C1", "data": {"born": "03/04/90", "at": 1700001215}}'
        options = json.dumps({"rename": {"data.born": "born", "data.at": "seen"},
                              "formats": {"seen": "unix_seconds"}})
        self.assert_refused(file, "line 1.*--date-format", "--options", options)
        self.command(0, file, "--options", options, "--date-format=%d/%m/%y")
        self.assertEqual(self.contacts("born, extract(epoch FROM seen)"),
                         [(date(1990, 4, 3), 1700001215)])

    def test_children_and_lookups(self):
        options = json.dumps({
            "lookup": {"Customer": {"by": {"Mail": "buyer"}, "missing": "insert"}},
            "children": {"lines": {"table": "app.lines", "keys": "Order,sku"}}})
        order = '{"number": "N1", "Buyer": "ann", "lines": [{"SKU": "A", "due": "03/04/90"}]}'
        arguments = {"table": "app.orders", "keys": ["number"]}
        self.assert_refused(order, "line 1.*--date-format", "--options", options, **arguments)
        self.command(0, order, "--options", options, "--date-format=%d/%m/%y", **arguments)
        self.command(0, "Number,Buyer\nN2,ann\n", "--options", options, **arguments)
        self.assertEqual(self.stored("SELECT sku, due FROM app.lines"), [("A", date(1990, 4, 3))])
        self.assertEqual(self.stored('SELECT "Mail" FROM app.orders JOIN app.customers c '
                                     'ON c.id = "Customer"'), [("ann",)] * 2)


class OutcomeTest(CommandCase):
    def test_the_report(self):
        self.command(0, PLAIN)
        output = self.command(0, "crm_id,name\nC1,Ann\n\nC2,[red]\x1b[2J\nC3,Cat\nC5,Eve\n",
                              verb="sync")
        self.assertEqual([" ".join(line.split()) for line in output.splitlines()[2:]], [
            r"4 updated C2 name: Bob -> [red]\x1b[2J", "6 inserted C5", "deleted C4", "",
            "contacts: 1 inserted, 1 updated, 1 deleted, 2 unchanged."])

    def test_a_dry_run_writes_nothing_and_exits_as_the_run_would(self):
        self.command(0, PLAIN)
        before = self.contacts("xmin::text, *")
        for verb in ("load", "sync"):
            file = "crm_id,born\nC1,2000-01-01\nC2,never\n"
            self.assertIn("1 updated", self.command(1, file, "--dry-run", "--max-rejects=1",
                                                    verb=verb))
            self.command(2, file, "--dry-run", verb=verb)
        self.assertIn("would delete 3", self.command(2, "crm_id\nC1\n", "--dry-run",
                                                     "--max-deletes=50%", verb="sync"))
        self.assertEqual(self.contacts("xmin::text, *"), before)

    def test_a_sync_does_not_empty_a_table_by_accident(self):
        self.command(0, PLAIN)
        self.assert_refused("crm_id\n", "(?s)would delete 4.*--max-deletes", verb="sync")
        self.assert_refused("crm_id,born\nC1,1/2/03\n", "every row was rejected",
                            "--max-rejects=-1", verb="sync")
        self.command(1, "crm_id,born\nC1,1/2/03\nC2,\n", "--max-rejects=1", verb="sync")
        self.assertEqual(self.contacts("crm_id"), [("C1",), ("C2",)])
        self.command(0, "crm_id\n", "--max-deletes=-1", verb="sync")
        self.assertEqual(self.contacts(), [])

    def test_the_rejects_file(self):
        file = saved([["CRM ID", "name", "price", "born"], ["C1", "two\nlines", "1", ""], [],
                      ["C2", "=1+1", "-5", "04.03.1990"], ["@C3", "+49 30", "-1+2", ""],
                      ["C4", "", "", ""], ["C4", "", "", ""]])
        self.command(1, file, "--max-rejects=-1", "--rejects=rejects.csv", "--date-format=%d.%m.%Y",
                     verb="sync")
        rejects = self.rejects()
        reasons = [reject.pop("reason") for reject in rejects]
        self.assertEqual([list(reject.values()) for reject in rejects], [
            ["5", "23514", "C2", "'=1+1", "-5", "04.03.1990"],
            ["6", "22P02", "'@C3", "'+49 30", "'-1+2", ""],
            ["7", "23U03", "C4", "", "", ""], ["8", "23U03", "C4", "", "", ""]])
        self.assertIn("Lines 7 and 8", reasons[2])

        self.command(1, '{"crm_id": "C1"}\n\n{"crm_id": "C2", "price": -1}', "--max-rejects=1",
                     "--rejects=rejects.csv")
        self.assertEqual([(reject["line"], reject["row"]) for reject in self.rejects()],
                         [("3", '{"crm_id": "C2", "price": -1}')])
        self.assert_refused(FILE, "would overwrite", "--rejects=./input")
        self.assertEqual(Path("input").read_bytes(), FILE)

    def test_one_bad_row_fails_the_run_and_names_its_line(self):
        self.assert_refused("crm_id,price\nC1,1\n\nC2,-1\n", "line 4.*contacts_price_check")
        self.observer.execute("""ALTER TABLE app.contacts ADD UNIQUE (name)
                                 DEFERRABLE INITIALLY DEFERRED""")
        self.assert_refused("crm_id,name\nC1,Ann\nC2,Ann\n", "23505", "--dry-run")

    def test_wrong_arguments(self):
        self.assert_refused(FILE, '"app.nothing" does not exist', table="app.nothing")
        self.assert_refused(FILE, "42P10", keys=["name"])
        self.assert_refused(FILE, "--options", "--options={")
        self.assert_refused(FILE, "unknown option", '--options={"colums": {}}')
        self.assert_refused(FILE, "22023", '--options={"rename": [1], "children": {"a": 1}}')
        self.assert_refused(FILE, "--encoding", "--encoding=klingon")
        self.assert_refused(FILE, "No such file", "--rejects=nowhere/rejects.csv")
        self.assert_refused(FILE, '"nothing" does not exist', "-d", "dbname=nothing")

    def test_odd_names_stay_names(self):
        self.observer.execute('CREATE TABLE app."line" ("a%s""{}" int UNIQUE, new text, ord int)')
        self.command(0, '"a%s""{}",new,ord\n1,x,5\n', table="app.line", keys=['a%s"{}'])
        self.assertEqual(self.stored("TABLE app.line"), [(1, "x", 5)])

    def test_standard_input_and_a_progress_bar_on_a_terminal(self):
        reader, terminal = pty.openpty()
        self.addCleanup(os.close, reader)
        done = subprocess.run([COMMAND, "load", "app.contacts", "--key=crm_id"], input=FILE,
                              stdout=subprocess.PIPE, stderr=terminal,
                              env={**os.environ, "TERM": "xterm", "PYTHONIOENCODING": "ascii"})
        os.close(terminal)
        self.assertEqual((done.returncode, self.contacts()), (0, STORED))
        self.assertIn(b"Read 3 rows", os.read(reader, 100_000))

    def test_a_million_rows_take_under_100_mb(self):
        if os.environ.get("LOADS_MANY") != "extension":
            self.skipTest("another run does this")
        with open("big.csv", "w") as file:
            file.write("crm_id,name,born\n")
            file.writelines(f"C{n},{'x' * 100},2000-01-01\n" for n in range(1_000_000))
        # A child's peak starts at its parent's size, so a small process starts the command.
        measure = ("import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
                   "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)")
        output = subprocess.check_output(
            [sys.executable, "-c", measure, COMMAND, "sync", "app.contacts", "big.csv",
             "--key=crm_id", "--dry-run"], text=True)
        self.assertIn("1,000,000 inserted", output)
        self.assertLess(int(output.split()[-1]), 100_000)
