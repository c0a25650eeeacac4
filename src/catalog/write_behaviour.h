// What else happens when a table's rows are written, and so which shortcuts it allows.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

// Completes a description that has its columns, unique indexes and abilities.
void describe_write_behaviour(Table& table, Relation relation);

} // namespace article_upsert
