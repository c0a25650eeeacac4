// Columns by name, and names for messages.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

std::span<int> sort_columns_by_name(const Table& table);

// Returns no_column if no column has exactly this name.
int find_column(const Table& table, std::string_view name);

// Here an unknown name is an error, with a hint if another is near.
// "where" says, for the detail, where the name was written.
int require_column(const Table& table, std::string_view name, const char* where);

// Returns a text such as "a, b".
const char* column_list(const Table& table, const ColumnSet& columns, const char* separator = ", ");

// Returns a text such as "tenant, lower(email)".
const char* key_label(const Table& table, const Key& key);

// Sets the schema and table fields of the error that is being reported, as errtable does.
int error_table(const Table& table);

} // namespace article_upsert
