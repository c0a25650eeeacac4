"""The regression cases that do not run on the plain-SQL edition, and why."""

FILES = {
    "are about the library, its plans or its costs":
        "batch_chunks costs key_plans key_scans packaging partition_locks sync_costs",
    "are about upsert_row, upsert_rows and upsert_from": "options upsert_row",
    "compare the texts of messages": "messages upsert_messages write_hints",
    "need the table lock": "table_lock",
}

# Each text stands for the paragraphs of a file that have it.
PARAGRAPHS = {
    "children_sync": ["The number of statements does not grow"],
}

# These make hundreds of tables. PL/pgSQL keeps plans for each, so they reconnect now and then.
MANY_TABLES = {"misread_values", "upsert_rules"}
