"""The command's arguments, its connection and its exit status."""

import codecs
import io
import json
import os
import stat
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from typing import Any, BinaryIO

import click
import psycopg
from rich.console import Console

from .. import install_sql
from .._call import Function
from .._values import JsonText
from . import Refusal
from .cells import Spelling
from .delimited import Layout
from .job import ALL_TAKEN, NOTHING_WRITTEN, Job, OutcomeUnknown


def run(arguments: list[str]) -> int:
    """Python and click would exit with 1 on an error, which here means that rows were written."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(main(arguments, "article-upsert", standalone_mode=False))
    except click.ClickException as error:
        error.show()
    except OutcomeUnknown as error:
        click.echo(f"Error: {error}\nThe commit may have succeeded. Check the table.", err=True)
    except (Refusal, psycopg.Error, OSError) as error:
        click.echo(f"Nothing was written.\nError: {str(error).strip()}", err=True)
    except (click.Abort, SystemExit):  # The second is how click ends on a closed pipe.
        click.echo("Interrupted.", err=True)
    except Exception:
        traceback.print_exc()
    return NOTHING_WRITTEN


def check(test: Callable[[Any], Any]) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """Makes a click callback of a function that returns the value or raises ValueError."""
    def callback(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
        try:
            return None if value is None else test(value)
        except (ValueError, LookupError) as error:
            raise click.BadParameter(str(error)) from error
    return callback


def read_options(text: str) -> dict[str, Any]:
    options = json.loads(text, parse_float=JsonText)
    if not isinstance(options, dict):
        raise ValueError('give a JSON object, such as {"columns": {"logins": "add"}}')
    for name in options.keys() & {"order_by", "results", "returning", "dry_run"}:
        raise ValueError(f'the command sets "{name}" itself')
    return options


def read_date_formats(formats: tuple[str, ...]) -> tuple[str, ...]:
    sample = datetime.fromisoformat("2001-02-03T00:00Z")
    for form in formats:
        if datetime.strptime(sample.strftime(form), form).date() != sample.date():
            raise ValueError(f"{form} lacks the day, the month or the year. An example: %d/%m/%Y")
        if ("%I" in form) != ("%p" in form):
            raise ValueError(f"{form} would misread the hour. Use %I and %p together, or %H alone.")
        if "%Z" in form:
            raise ValueError("%Z would drop the time zone. Use %z for an offset, or write the "
                             "zone's name in the format and set PGTZ to it.")
    return formats


def read_delimiter(text: str) -> str:
    text = "\t" if text in ("tab", "\\t") else text
    if len(text) != 1 or text in '" \r\n':
        raise ValueError('give one character, or "tab"')
    return text


def with_parameters(*parameters: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        for parameter in reversed(parameters):
            function = parameter(function)
        return function
    return decorate


connection_parameters = with_parameters(
    click.option("-d", "--dbname", default="", help="A database, or a connection string or URL."),
    click.option("-h", "--host", help="The server's host or socket directory."),
    click.option("-p", "--port", help="The server's port."),
    click.option("-U", "--username", "user", help="The role to connect as."))

job_parameters = with_parameters(
    click.argument("table"),
    click.argument("file", type=click.File("rb"), default="-"),
    click.option("--key", "keys", multiple=True, required=True, metavar="COLUMNS",
                 help="A key. Repeat it for several; join the columns of one with commas."),
    click.option("--dry-run", is_flag=True, help="Show what would change, and write nothing."),
    click.option("--options", default="{}", metavar="JSON", callback=check(read_options),
                 help="The call's other options."),
    click.option("--max-rejects", type=click.IntRange(-1), metavar="N",
                 help="How many rows may fail while the rest are written: 0 unless given, or -1 "
                      "for any."),
    click.option("--rejects", type=click.Path(dir_okay=False),
                 help="Write the rejected rows here, as CSV."),
    click.option("--encoding", default="utf-8", show_default=True, metavar="NAME",
                 callback=check(lambda name: codecs.lookup(name).name),
                 help="The file's encoding."),
    click.option("--date-format", "date_formats", multiple=True, metavar="FORMAT",
                 callback=check(read_date_formats),
                 help="How dates are written, such as %d/%m/%Y. May be repeated."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal sign."),
    click.option("--null", "nulls", multiple=True, metavar="TEXT",
                 help="A cell that means NULL, as a blank one does. May be repeated."),
    click.option("--delimiter", metavar="CHARACTER", callback=check(read_delimiter),
                 help="What separates cells, if the header does not show it."),
    click.option("--skip-lines", type=click.IntRange(0), default=0, metavar="N",
                 help="Lines above the header."),
    click.option("--trust-layout", is_flag=True,
                 help="Take rows as they are, even if one seems to be a total or to have a stray "
                      "quote."),
    connection_parameters)


@click.group()
def main() -> None:
    """Loads or syncs CSV, TSV, JSON or JSON Lines into a PostgreSQL table, in one transaction.

    It connects as psql does. It exits with 0 if every row was taken, 1 if some were rejected, and
    2 if it failed and wrote nothing.
    """


@main.command()
@connection_parameters
def install(**server: Any) -> int:
    """Install the extension if the server has it, or else the plain-SQL edition."""
    with connect(**server) as connection:
        connection.execute(install_sql().encode())
        extension = connection.execute(
            "SELECT extversion FROM pg_extension WHERE extname = 'article_upsert'").fetchone()
    click.echo(f"The extension {extension[0]} is installed." if extension
               else "The plain-SQL edition is installed.")
    return ALL_TAKEN


@main.command()
@job_parameters
def load(**arguments: Any) -> int:
    """Insert or update each row of FILE, or of standard input."""
    return run_job("upsert", **arguments)


@main.command()
@job_parameters
@click.option("--max-deletes", metavar="N",
              help="A number of rows, a share such as 10%, or -1 for any.")
def sync(max_deletes: str | None, **arguments: Any) -> int:
    """Insert, update and delete until TABLE holds the rows of FILE."""
    if max_deletes is not None:
        is_count = max_deletes.removeprefix("-").isdecimal()
        arguments["options"]["max_deletes"] = int(max_deletes) if is_count else max_deletes
    return run_job("upsert_sync", **arguments)


def run_job(function: Function, table: str, file: BinaryIO, keys: tuple[str, ...], dry_run: bool,
            options: dict[str, Any], max_rejects: int | None, rejects: str | None, encoding: str,
            date_formats: tuple[str, ...], decimal: str | None, nulls: tuple[str, ...],
            delimiter: str | None, skip_lines: int, trust_layout: bool, **server: Any) -> int:
    if file.isatty():
        raise click.UsageError("Name a FILE, or pipe one in.")
    if max_rejects is not None:
        options["max_rejects"] = max_rejects
    status = os.fstat(file.fileno())
    if rejects and os.path.exists(rejects) and os.path.samestat(status, os.stat(rejects)):
        raise Refusal("--rejects names the input file, and would overwrite it")

    out, err = (Console(file=stream, markup=False, highlight=False, emoji=False,
                        width=None if stream.isatty() else 120)
                for stream in (sys.stdout, sys.stderr))
    with ExitStack() as stack:
        # Opened first, so that a run which fails does not leave the rejects of the one before.
        rejects_file = stack.enter_context(
            open(rejects, "w", encoding="utf-8", newline="")) if rejects else None
        job = Job(function, table, list(keys), options, dry_run, file, str(file.name),
                  status.st_size if stat.S_ISREG(status.st_mode) else None, encoding,
                  Layout(delimiter, skip_lines, trust_layout),
                  Spelling(date_formats, decimal, frozenset(nulls)), rejects_file)
        return job.run(stack.enter_context(connect(**server)), out, err)


def connect(dbname: str, **server: Any) -> psycopg.Connection[Any]:
    is_string = "=" in dbname or dbname.startswith(("postgres://", "postgresql://"))
    settings = {"dbname": None if is_string else dbname or None, **server,
                "client_encoding": "UTF8", "fallback_application_name": "article-upsert",
                "prepare_threshold": None}
    try:
        return psycopg.connect(dbname if is_string else "", **settings)
    except psycopg.OperationalError as error:
        if not (error.pgconn and error.pgconn.needs_password and sys.stderr.isatty()):
            raise
    password = click.prompt("Password", hide_input=True, err=True)
    return psycopg.connect(dbname if is_string else "", password=password, **settings)
