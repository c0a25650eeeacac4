"""The command `article-upsert`, which stages a file with COPY and makes one call on it."""

# The largest cell or JSON row, in characters. A quote that never closes stops here too.
MAX_VALUE = 10_000_000


class Refusal(Exception):
    """The file or the arguments cannot be taken. The message says why, and what to do."""
