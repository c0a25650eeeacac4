// The foreign keys that relate one table to another.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

struct ForeignKey {
    Oid constraint;
    Oid referenced_table;
    std::span<int> columns; // these two correspond
    std::span<int> referenced_columns;
    // The server has made it for one partition of the table that a user's foreign key refers to.
    bool is_for_partition;

    bool has(int column) const { return std::ranges::find(columns, column) != columns.end(); }
};

// Returns a copy of the catalog's entry.
Form_pg_constraint read_constraint(Oid constraint);

// The table must be locked. Foreign keys that are alike count as one. Those with a PERIOD are left
// out, as they do not refer to one row by equal values.
Vector<ForeignKey> foreign_keys_of(Oid table);

// Returns the foreign key by which a column of the table refers to another table.
ForeignKey foreign_key_from(const Table& table, int column);

// Returns the foreign key by which a locked table refers to the target. "via" may name one of its
// columns.
ForeignKey foreign_key_between(Oid table, const Table& target, const char* via);

// Finds a table as regclass does. If there is none, the hint names those that refer to the target.
Oid find_referring_table(const char* name, const Table& target);

} // namespace article_upsert
