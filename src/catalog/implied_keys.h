// The keys of the two fixed functions, on whatever indexes an existing table has.
#pragma once

#include "catalog/key.h"

namespace article_upsert {

// "supplied" holds every column that the function has a value for.
KeyChoice choose_implied_keys(const Table& table, std::initializer_list<ColumnSet> keys,
                              const ColumnSet& supplied);

} // namespace article_upsert
