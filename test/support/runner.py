"""Runs the suites named on the command line, or all, and ends in `N passed, N failed`.

A suite is `regress`, `isolation`, `python`, or a name that unittest accepts.
"""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from .paths import TOP

# pg_regress reports in TAP from PostgreSQL 16 on.
PASSED = re.compile(r"^ok \d|\.\.\. ok ")
FAILED = re.compile(r"^not ok \d|\.\.\. FAILED")
CRASH = re.compile(r"^TRAP:|Sanitizer|runtime error:|was terminated by signal", re.MULTILINE)
SUMMARY = re.compile(r"(\d+) (passed|failed|skipped)")
SECOND_HALF = ["test_packages", "test_portable", "test_portable_cases", "test_related", "test_sync"]


def run_installcheck(without: str) -> Counter:
    counts: Counter = Counter()
    with tempfile.TemporaryDirectory() as output:
        command = ["make", "--silent", "installcheck", f"{without}=",
                   f"EXTRA_REGRESS_OPTS=--outputdir={output}"]
        with subprocess.Popen(command, cwd=TOP, stdout=subprocess.PIPE, text=True) as make:
            for line in make.stdout:
                print(line, end="")
                counts.update(passed=bool(PASSED.search(line)), failed=bool(FAILED.search(line)))
        for differences in Path(output).glob("regression.diffs"):
            print(differences.read_text(errors="replace"))
    if make.returncode != 0 or not counts["passed"]:
        counts["failed"] = max(counts["failed"], 1)
    return counts


def run_unittest(suite: unittest.TestSuite) -> Counter:
    result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(suite)
    # A test is listed once for each subtest that went wrong, and a class for its set-up.
    failed = {getattr(test, "test_case", test) for test, _ in result.failures + result.errors}
    skipped = {getattr(test, "test_case", test) for test, _ in result.skipped} - failed
    ran_without_passing = sum(isinstance(test, unittest.TestCase) for test in failed | skipped)
    return Counter(passed=result.testsRun - ran_without_passing, failed=len(failed),
                   skipped=len(skipped))


def python_modules() -> list[str]:
    return sorted(path.stem for path in TOP.glob("test/test_*.py"))


def run_suite(name: str) -> Counter:
    match name:
        case "regress":
            return run_installcheck(without="ISOLATION")
        case "isolation":
            return run_installcheck(without="REGRESS")
        case "python":
            return run_unittest(unittest.defaultTestLoader.loadTestsFromNames(python_modules()))
        case _:
            return run_unittest(unittest.defaultTestLoader.loadTestsFromName(name))


def check_server_log() -> Counter:
    """The server restarts after a crash, so a test may not have noticed one."""
    log = Path(os.environ["SERVER_LOG"]).read_text(errors="replace")
    crash = CRASH.search(log)
    if crash:
        print("The server crashed:", log[log.rfind("\n", 0, crash.start()) + 1:][:8000], sep="\n")
    return Counter(failed=bool(crash))


def run_everything() -> Counter:
    """Runs about half of the tests on a second server, at the same time as the others."""
    command = [TOP / "scripts/with-server", sys.executable, "-m", "support.runner", *SECOND_HALF]
    first_half = ["regress", "isolation", *(m for m in python_modules() if m not in SECOND_HALF)]
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT) as second:
            counts = sum(map(run_suite, first_half), Counter())
        output.seek(0)
        *lines, last = output.read().splitlines() or [""]
    print(*lines, sep="\n")
    theirs = Counter({name: int(count) for count, name in SUMMARY.findall(last)})
    if second.returncode != 0 and not theirs["failed"]:
        print(last)
        theirs["failed"] = 1
    return counts + theirs


def main() -> int:
    sys.stdout.reconfigure(line_buffering=True)
    counts = sum(map(run_suite, sys.argv[1:]), Counter()) if sys.argv[1:] else run_everything()
    counts += check_server_log()
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
