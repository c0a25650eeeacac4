// What else happens when a table's rows are written, and so which shortcuts it allows.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

// Completes a description that has its columns, unique indexes and abilities.
void describe_write_behaviour(Table& table, Relation relation);

// A trigger function in C can use a table without the executor, unless it is known to use none.
bool uses_executor_only(Oid function);

} // namespace article_upsert
