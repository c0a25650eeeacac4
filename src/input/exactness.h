// A value that selects rows must be taken as it was written. If 1.6 were rounded as an input is, a
// sync would delete the rows that have 2.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

// Refuses a value that the column would round, cut, or take for the text of a list or an object.
void require_exact(const Column& column, const JsonbValue& value, const char* option);

} // namespace article_upsert
