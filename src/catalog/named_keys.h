// The keys that a caller names in the argument "keys".
#pragma once

#include "catalog/key.h"

namespace article_upsert {

KeyChoice choose_named_keys(const Table& table, std::span<const char* const> entries);

// Returns the unique indexes on exactly these columns, or else one key without an index.
KeyChoice choose_key_on(const Table& table, const ColumnSet& columns);

[[noreturn]] void report_missing_unique_key(const Table& table, const ColumnSet& columns);

// Says why no index keeps two racing calls from both inserting a value of this key.
[[noreturn]] void report_unprotected_key(const Table& table, const Key& key);

} // namespace article_upsert
