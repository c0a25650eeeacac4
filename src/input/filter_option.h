#pragma once

#include "rules/column_filter.h"
#include "rules/options.h"

namespace article_upsert {

// Reads the options "only_if" and "unless" into the filter that a matched row must pass. This
// happens in each call, because what a value means can depend on settings such as the time zone.
void read_conditions(const Table& table, const Options& options, ColumnFilter& filter);

} // namespace article_upsert
