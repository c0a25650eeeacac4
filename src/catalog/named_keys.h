// The keys that a caller names in the argument "keys".
#pragma once

#include "catalog/key.h"

namespace article_upsert {

KeyChoice choose_named_keys(const Table& table, std::span<const char* const> entries);

// Says why no index keeps two racing calls from both inserting a value of this key.
[[noreturn]] void report_unprotected_key(const Table& table, const Key& key);

} // namespace article_upsert
