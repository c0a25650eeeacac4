"""Runs a regression file on the plain-SQL edition, and compares its output with the extension's."""

import re
import subprocess
from typing import NamedTuple

from support import PSQL, TOP, Database

SCRIPT = TOP / "article_upsert-portable.sql"
HARNESS = TOP / "test/portable/harness.sql"

# pg_regress gives its sessions these.
SETTINGS = {"PGTZ": "PST8PDT", "PGDATESTYLE": "Postgres, MDY",
            "PGOPTIONS": "-c intervalstyle=postgres_verbose -c statement_timeout=15s"}
ALLOWED_REFUSAL = "INFO:  ALLOW"


class Difference(NamedTuple):
    statement: str
    expected: list[str]
    actual: list[str]

    def __str__(self):
        return "\n".join([self.statement, *(f"  - {line}" for line in self.expected[:12]),
                          *(f"  + {line}" for line in self.actual[:12])])


def portable_database():
    database = Database(extension=False)
    database.run(*PSQL, "--file", SCRIPT, "--file", HARNESS)
    return database


def without_messages(lines):
    """Keeps results and SQLSTATEs, and of an error's text only that there is one."""
    text = "".join(f"{line.rstrip()}\n" for line in lines)
    text = re.sub(r"(?ms)^CONTEXT:  .*?(?=^ERROR:  |\Z)", "", text)
    text = re.sub(r"(?m)^(WARNING|NOTICE|DETAIL|HINT):  .*\n", "", text)
    return re.sub(r"(?m)^ERROR:  (?!\w{5}$).*", "ERROR", text).splitlines()


def by_statement(output, source):
    """psql echoes each line of the source, and then prints what its statements give."""
    echoes = set(source.splitlines()) - {""}
    statements = []
    for line in output.splitlines():
        if line not in echoes:
            statements[-1][1].append(line)
        elif statements and not statements[-1][1] and not re.search(r";|^\s*(--|\\)", statements[-1][0][-1]):
            statements[-1][0].append(line)
        else:
            statements.append(([line], []))
    return [("\n".join(lines), without_messages(printed)) for lines, printed in statements]


def differences(database, name):
    """Returns them for the expected file that fits best, as some versions have their own."""
    source = (TOP / f"sql/{name}.sql").read_text()
    output = subprocess.run(["psql", "--no-psqlrc", "--quiet", "--echo-all"], input=source, cwd=TOP,
                            env={**database.env, **SETTINGS}, text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT).stdout
    actual = by_statement(output, source)
    candidates = []
    for path in (TOP / f"expected/{name}.out", *TOP.glob(f"expected/{name}_[0-9].out")):
        expected = by_statement(path.read_text(), source)
        if [statement for statement, _ in expected] == [statement for statement, _ in actual]:
            candidates.append([Difference(statement, wanted, got)
                               for (statement, wanted), (_, got) in zip(expected, actual)
                               if wanted != got and ALLOWED_REFUSAL not in got])
    assert candidates, f"{name} did not run to its end:\n{output[-2000:]}"
    return min(candidates, key=len)
