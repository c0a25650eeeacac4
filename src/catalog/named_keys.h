// The keys that a caller names in the argument "keys".
#pragma once

#include "catalog/key.h"

namespace article_upsert {

KeyChoice choose_named_keys(const Table& table, std::span<const char* const> entries);

// A sentence for a hint, which lists what "keys" may name on this table.
const char* usable_keys_hint(const Table& table);

} // namespace article_upsert
