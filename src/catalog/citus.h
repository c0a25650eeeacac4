// What Citus has made of a table. It is read from a catalog, so building needs no Citus.
//
// The rows of such a table are "remote". The engine then differs in these ways:
// - Each statement names one value of the distribution column, so that it goes to one shard.
// - A row is addressed by a key. Its ctid differs between the copies of a reference table.
// - Statements are planned for their values, and a set is a VALUES list; see statements/remote.h.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

// Sets is_remote and distribution_column.
void describe_distribution(Table& table);

// The number of the key's part that is the distribution column, which the table must have.
// Refuses a key without one.
int distribution_part(const Table& table, const Key& key);

} // namespace article_upsert
