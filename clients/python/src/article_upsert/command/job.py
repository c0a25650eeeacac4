"""Stages a file and makes the call, in one transaction."""

import re
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, TextIO

import psycopg
from psycopg import sql
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from .._call import Function
from .._model import quote_table
from .._values import dumps
from . import Refusal
from .cells import Spelling
from .delimited import Layout
from .files import open_source
from .report import OUTCOME, Report, explain, printable
from .source import ORD, STAGE, Source, not_text
from .target import Target

ALL_TAKEN, SOME_REJECTED, NOTHING_WRITTEN = 0, 1, 2


@dataclass
class Job:
    function: Function
    table: str
    keys: list[str]
    options: dict[str, Any]
    dry_run: bool
    file: BinaryIO
    file_name: str
    file_size: int | None
    encoding: str
    layout: Layout
    spelling: Spelling
    rejects: TextIO | None

    def run(self, connection: psycopg.Connection[Any], out: Console, err: Console) -> int:
        """Returns the exit status. A dry run has the one that the real run would have."""
        target = Target(connection, quote_table(self.table), {**self.options, "keys": self.keys},
                        self.spelling)
        notices: list[tuple[str | None, str]] = []

        def note(notice: psycopg.errors.Diagnostic) -> None:
            if notice.severity_nonlocalized == "WARNING":
                words = (notice.message_primary, notice.message_detail)
                notices.append((notice.sqlstate, ". ".join(filter(None, words))))

        connection.add_notice_handler(note)
        progress = Progress(TextColumn("{task.description}", markup=False), BarColumn(),
                            TimeElapsedColumn(), console=err, transient=True)
        with progress if err.is_terminal else nullcontext():
            source = self._stage(connection, target, progress)
            progress.add_task(f"Writing {target.name}", total=None)
            self._call(connection, target, source)

        report = Report(connection, source)
        changes = report.first_changes(target.key_columns)
        if self.rejects:
            report.write_rejects(self.rejects)
        # A sync's dry run only warns of the limits that would fail the real one.
        fails = report.rejects_all or self.dry_run and (
            any(code == "23U04" for code, _ in notices)
            or 0 <= int(self.options.get("max_rejects", 0)) < report.counts["rejected"])

        if self.dry_run or fails:
            connection.rollback()
        else:
            commit(connection)

        # A closed pipe, on which rich exits, must not hide that the rows are written.
        with suppress(OSError, SystemExit):
            for warning in (*source.warnings, *(text for _, text in notices)):
                err.print(f"Warning: {printable(warning)}", soft_wrap=True)
            if changes:
                out.print(changes, "")
            if not report.rejects_all:
                out.print(f"Dry run: {report.summary()}. Nothing was written." if self.dry_run
                          else f"{target.name}: {report.summary()}.", soft_wrap=True)
        if fails:
            raise Refusal("every row was rejected" if report.rejects_all
                          else "the real run would fail")
        return SOME_REJECTED if report.counts["rejected"] else ALL_TAKEN

    def _stage(self, connection: psycopg.Connection[Any], target: Target,
               progress: Progress) -> Source:
        task = progress.add_task("Reading", total=self.file_size)
        source = None
        try:
            with open_source(self.file, self.file_name, self.encoding, target, self.layout,
                             self.spelling) as source:
                for _ in copy_to_stage(connection, source):
                    progress.update(task, description=f"Read {len(source.lines):,} rows",
                                    completed=self.file.tell() if self.file_size else None)
                return source
        except UnicodeError as error:
            raise not_text(source.lines[-1] + 1 if source and source.lines else 1) from error

    def _call(self, connection: psycopg.Connection[Any], target: Target, source: Source) -> None:
        preparation, data, needed = source.prepare_call()
        options = {**self.options, **needed, "results": "changes"}
        if self.dry_run and self.function == "upsert_sync":
            options["dry_run"] = True
        if preparation:
            connection.execute(preparation)
        try:
            connection.execute(sql.SQL(
                """CREATE TEMP TABLE {} ON COMMIT DROP AS
                   SELECT * FROM {}(NULL::{}, {}, {}::text[], {}::jsonb)""").format(
                OUTCOME, sql.Identifier(self.function), target.identifier, data,
                sql.Literal(target.keys), sql.Literal(dumps(options))))
            # A deferred constraint must fail before the report says that all went well.
            connection.execute("SET CONSTRAINTS ALL IMMEDIATE")
        except psycopg.Error as error:
            if not error.sqlstate:
                raise
            raise Refusal(describe(error.diag, source, self.function)) from error


def copy_to_stage(connection: psycopg.Connection[Any], source: Source) -> Iterator[None]:
    """Yields after each chunk."""
    names = list(map(sql.Identifier, source.staged))
    connection.execute(sql.SQL(
        """CREATE TEMP TABLE {} ({} bigint GENERATED ALWAYS AS IDENTITY (CACHE 1000), {} text)
           ON COMMIT DROP""").format(STAGE, sql.Identifier(ORD), sql.SQL(" text, ").join(names)))
    statement = sql.SQL("COPY {} ({}) FROM STDIN (NULL '')").format(STAGE,
                                                                    sql.SQL(", ").join(names))
    try:
        with connection.cursor().copy(statement) as copy:
            for chunk in source.chunks():
                copy.write(chunk)
                yield
    except psycopg.errors.QueryCanceled as error:
        # psycopg 3.1 cancels the COPY for an error of ours, and then raises only the cancel.
        raise error.__context__ or error from None


def describe(error: psycopg.errors.Diagnostic, source: Source, function: Function) -> str:
    text = explain(source, error.message_primary or "", error.message_detail)
    # The last line of the context is the outermost: our own call, and not one by a trigger.
    if inputs := re.findall(r"\binput row (\d+)", error.context or ""):
        column = re.search(r'value for column (".*")', error.context or "")
        place = f", column {column[1]}" if column and column[1] not in text else ""
        text = f"line {source.lines[int(inputs[-1]) - 1]}{place}: {text}"
    hint = error.message_hint
    if error.sqlstate == "42883" and f"{function}(" in text:
        hint = "Run `article-upsert install` first, or check the search_path."
    elif error.sqlstate == "23U04":
        hint = "Check that the file is whole. If it is, raise --max-deletes, or pass -1."
    return f"{text} ({error.sqlstate})" + (f"\n{printable(hint)}" if hint else "")


class OutcomeUnknown(Exception):
    """The connection broke during COMMIT, so the server may or may not have kept the rows."""


def commit(connection: psycopg.Connection[Any]) -> None:
    try:
        connection.commit()
    except psycopg.Error as error:
        if connection.broken:
            raise OutcomeUnknown(str(error)) from error
        raise
