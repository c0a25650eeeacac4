"""The regression cases and examples that do not run on the plain-SQL edition, and why."""

FILES = {
    "They are about the library, or the plans and the number of its statements.":
        "batch_chunks costs key_plans key_scans packaging partition_locks sync_costs trigger_sets",
    "They are about the arguments of upsert_row, upsert_rows and upsert_from.":
        "options upsert_row",
    "They compare the texts of messages.": "messages upsert_messages write_hints",
    "It needs the table lock.": "table_lock",
}

# Each text stands for the paragraphs of that file which have it, or for such a query of one line.
PARAGRAPHS = {
    # These count statements, or are about the library's caches.
    "children_sync": ["The number of statements does not grow"],
    "row_shapes": ["statements;  -- 2"],
    "limits": ["pushes the running statement out of the cache",
               # These take seconds, or more stack than PL/pgSQL has by default.
               "fields(1600,", "nested(1000,"],
    "sync_keyless": ["generate_series(1, 20000)"],
    # These compare the texts of messages.
    "misread_values": ["SELECT result, message, hint FROM"],
    # These are among the differences in docs/editions.md.
    "lateral_calls": ["A lateral call runs for each", "keep their caches"],
    "triggers": ["Nor take away the source"],
}

# These are among the differences in docs/editions.md.
EXAMPLES = [
    "upsert(NULL::users, $1, ",  # A parameter without a cast is taken for text.
    '[{"name": "SQL"}, {"name": "sql"}',  # A new row given twice leaves a gap in the ids.
]

# These are about the extension itself, or install this edition.
PAGES = {"editions.md", "install.md", "upsert-row.md"}
