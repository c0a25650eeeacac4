"""Starts the command, whose libraries are an optional part of the package."""

import gc
import sys


def main() -> int:
    # Rows hold no cycles, so frequent searches for some would only slow the reading.
    gc.set_threshold(100_000)
    try:
        from .command.cli import run
    except ImportError as error:
        print(f"{error}\nThe command needs: pip install 'article-upsert[command]'", file=sys.stderr)
        return 2
    return run(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
