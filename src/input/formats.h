// The option "formats" says how the input for a column is written.
#pragma once

#include "input/field_value.h"
#include "rules/options.h"

namespace article_upsert {

struct Format;

// Returns the format of each column, which is NULL for most. Refuses an unknown format, and one
// that does not fit its column.
std::span<const Format*> read_formats(const Table& table, const Options& options);

// Returns what the value stands for, ready to be converted to the column's type.
FieldValue decode(const Format& format, const Column& column, const JsonbValue& value);

} // namespace article_upsert
