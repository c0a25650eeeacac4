"""Conversions that a regression file cannot show: against the server's own, and in a locale."""

import itertools
import os
import tempfile
import unittest
from unittest import mock

import psycopg

from support import DatabaseTest, Server, run

SCALAR_TYPES = """bool int2 int8 numeric numeric(4,1) float4 money text varchar(3) char(3) bytea
    bit(2) date timestamp(0) interval time json jsonb int4range daterange tsvector point
    positive required document numbers pair checked_pair""".split()

SCALARS = r"""null true 0 -7 40000 1.50 2.0 1e30 20260101 "" "abcd" "10" "t" "2026-01-31" "\\x01"
    "{1}" "(1,a)" {} {"n":1,"s":"a"} {"n":"x"} {"s":"abcd"} []""".split()

VALUES = (SCALARS + [f"[{value}]" for value in SCALARS]
          + ['[1,null,"2"]', "[1,[2]]", "[[1],2]", "[[1,2],[3,4]]", "[[1],[2,3]]", '[null,["a"]]'])

SET_UP = """
    CREATE DOMAIN positive AS int CHECK (VALUE > 0);
    CREATE DOMAIN required AS text NOT NULL;
    CREATE DOMAIN document AS jsonb;
    CREATE DOMAIN numbers AS int[] CHECK (cardinality(VALUE) > 0);
    CREATE TYPE pair AS (n int, s varchar(3));
    CREATE DOMAIN checked_pair AS pair CHECK ((VALUE).n > 0)"""


class PopulateRecordTest(DatabaseTest):
    def attempt(self, query, row):
        """The error, or None."""
        try:
            self.connection.execute(query, [row])
        except psycopg.Error as error:
            return error
        return None

    def test_values_convert_as_the_server_s_do_unless_they_were_misread(self):
        self.connection.execute(SET_UP)
        for name, brackets in itertools.product(SCALAR_TYPES, ("", "[]")):
            self.connection.execute(f"""
                DROP TABLE IF EXISTS ours, theirs;
                CREATE TABLE ours (k int PRIMARY KEY, v {name}{brackets});
                CREATE TABLE theirs (LIKE ours)""")
            for number, value in enumerate(VALUES):
                with self.subTest(type=name + brackets, value=value):
                    self.compare(f'{{"k": {number}, "v": {value}}}', "2.0" in value)
            self.assertEqual(self.rows("""
                SELECT k FROM ours JOIN theirs USING (k)
                WHERE NOT ROW(ours.v)::record *= ROW(theirs.v)::record"""), [], name + brackets)

    def compare(self, row, has_whole_decimal):
        ours = self.attempt("SELECT upsert_row('ours', %s, '{k}')", row)
        theirs = self.attempt(
            "INSERT INTO theirs SELECT * FROM jsonb_populate_record(NULL::theirs, %s)", row)
        if ours and ours.diag.message_primary.startswith('column "v" cannot take'):
            self.assertEqual(ours.sqlstate[:2], "22")
        elif not (has_whole_decimal and theirs and theirs.sqlstate == "22P02"):
            self.assertEqual(ours and ours.sqlstate, theirs and theirs.sqlstate)


class DecimalCommaTest(unittest.TestCase):
    def test_a_json_number_is_the_same_amount_of_money(self):
        locales = self.enterContext(tempfile.TemporaryDirectory(dir="/tmp"))
        os.chmod(locales, 0o755)
        run("localedef", "--inputfile=de_DE", "--charmap=UTF-8", f"{locales}/de_DE.UTF-8",
            umask=0o022)
        with mock.patch.dict(os.environ, LOCPATH=locales), Server() as server:
            connection = server.database().connect()
            connection.execute("""
                SET lc_monetary = 'de_DE.UTF-8';
                CREATE TABLE t (k int PRIMARY KEY, one money, many money[]);
                SELECT upsert_row('t', '{"k": 1, "one": 12.5, "many": [[-1234.5]]}', '{k}')""")
            self.assertEqual(
                connection.execute("SELECT one::numeric, many[1][1]::numeric FROM t").fetchall(),
                [(12.5, -1234.5)])
            connection.close()
