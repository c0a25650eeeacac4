#pragma once

#include "rules/column_filter.h"

namespace article_upsert {

// Reads an option such as {"locked": false, "status": ["new", "open"]}, which may be NULL. This
// happens in each call, because what a value means can depend on settings such as the time zone.
ColumnFilter read_filter(const Table& table, JsonbContainer* option, const char* option_name);

} // namespace article_upsert
