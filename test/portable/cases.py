"""Runs a regression file on the plain-SQL edition, and compares its output with the extension's."""

import re
import subprocess
from dataclasses import dataclass, field

from support import PSQL, TOP, Database
from support.database import PORTABLE_HARNESS, PORTABLE_SCRIPT

from .left_out import PARAGRAPHS

# pg_regress gives its sessions these.
SETTINGS = {"PGTZ": "PST8PDT", "PGDATESTYLE": "Postgres, MDY",
            "PGOPTIONS": "-c intervalstyle=postgres_verbose"}
ALLOWED_REFUSAL = "INFO:  ALLOW"
# These files make hundreds of tables, and each makes the next one slower, as PL/pgSQL keeps plans
# for it. So they reconnect between their paragraphs.
MANY_TABLES = {"column_types", "formats", "misread_values", "upsert_rules"}
# The lines that are added to a file end in this.
OURS = " \\\\ \\set added_line"


@dataclass
class Statement:
    lines: list[str]
    is_left_out: bool = False
    output: list[str] = field(default_factory=list)


def portable_database():
    database = Database(extension=False)
    database.run(*PSQL, "--file", PORTABLE_SCRIPT, "--file", PORTABLE_HARNESS)
    return database


def without_messages(lines):
    """Keeps results and SQLSTATEs, and of an error's text only that there is one."""
    text = "".join(f"{line.rstrip()}\n" for line in lines)
    text = re.sub(r"(?ms)^(CONTEXT|QUERY|LINE \d+): .*?(?=^ERROR:  |\Z)", "", text)
    text = re.sub(r"(?m)^(WARNING|NOTICE|DETAIL|HINT):  .*\n", "", text)
    text = re.sub(r"(?m)^(\w{5}): .*\n(  .*\n)*", r"\1\n", text)
    text = re.sub(r"(?m) ?Row .* stays.*", "", text)
    # Tests count statements with a trigger, and this edition then goes row by row.
    text = re.sub(r"in sets: [tf]", "", text)
    return re.sub(r"(?m)^ERROR:  (?!\w{5}$).*", "ERROR", text).splitlines()


def script_of(name, source):
    """Returns the file with a mark before each paragraph, and with some of those turned off."""
    unused = set(PARAGRAPHS.get(name, ()))
    settings = " ".join(re.findall(r"(?m)^SET .*;$", source.split("\n\n")[0]))
    for mark in unused:
        line = rf"(?m)^(?=(SELECT|TABLE) .*;).*{re.escape(mark)}.*"
        source = re.sub(line, r"\n\g<0>\n", source)
    script = ""
    for paragraph in re.split(r"\n\n(?=--|[A-Z]+ (?!.* :=))", source):
        marks = {mark for mark in PARAGRAPHS.get(name, ()) if mark in paragraph}
        unused -= marks
        if script and name in MANY_TABLES:
            script += f"\\connect \\\\ {settings} \\if true \\\\ \\endif{OURS}\n"
        script += f"\\if {not marks}{OURS}\n{paragraph}\n\\endif{OURS}\n"
    assert not unused, f"{name} has no paragraph with {unused}"
    return script


def statements_in(output, source):
    """psql echoes each line of the source, and then prints what its statements give. What follows
    an allowed refusal in its paragraph may differ too, as that call has written nothing."""
    echoes = set(source.splitlines()) - {""}
    statements = [Statement([";"])]
    is_left_out = False
    for line in output.splitlines():
        last = statements[-1]
        if line.endswith(OURS):
            is_left_out = line.startswith("\\if False")
        elif line not in echoes:
            last.output.append(line)
            is_left_out |= line.startswith(ALLOWED_REFUSAL)
            last.is_left_out |= is_left_out
        elif last.output or re.search(r";|^\s*(--|\\)", last.lines[-1]):
            statements.append(Statement([line], is_left_out))
        else:
            last.lines.append(line)
    return statements


def differences(database, name):
    """Returns them for the expected file that fits best, as some versions have their own."""
    source = (TOP / f"sql/{name}.sql").read_text()
    output = subprocess.run(["psql", "--no-psqlrc", "--quiet", "--echo-all",
                             "--set=ON_ERROR_ROLLBACK=on"], cwd=TOP, text=True,
                            input=script_of(name, source), env={**database.env, **SETTINGS},
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    actual = statements_in(output, source)
    candidates = []
    for path in (TOP / f"expected/{name}.out", *TOP.glob(f"expected/{name}_[0-9].out")):
        expected = statements_in(path.read_text(), source)
        if [each.lines for each in expected] == [each.lines for each in actual]:
            candidates.append([
                "\n".join([*got.lines, *(f"  - {line}" for line in wanted.output),
                           *(f"  + {line}" for line in got.output)])
                for wanted, got in zip(expected, actual) if not got.is_left_out
                and without_messages(wanted.output) != without_messages(got.output)])
    assert candidates, f"{name} did not run to its end:\n{output[-2000:]}"
    return min(candidates, key=len)
