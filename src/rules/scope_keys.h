// These functions make the options "scope" and "within" take part in searches.
#pragma once

#include "rules/request.h"

namespace article_upsert {

// Returns the columns that one of those options names.
ColumnSet selecting_columns(const Table& table, Names names, const char* option);

// Returns a key that compares those columns, and for which a NULL matches a NULL.
Key selecting_key(const Table& table, const ColumnSet& columns);

// Returns whether every row that the key matches is in the scope anyway, as with (tenant_id, code).
bool compares_scope(const Key& key, const Key& scope);

// Makes the keys of an upsert match only rows in its scope. The statements compare the scope
// themselves, so that they neither read nor lock any other row.
void narrow_keys_to_scope(Request& request, const ScopeOption& scope);

// For a sync with many scopes. Returns keys that also compare the scope's columns, so that an input
// matches only the rows of its own scope, and is a duplicate only of the inputs there.
KeyChoice keys_within_scopes(const Table& table, const KeyChoice& named, const ColumnSet& scope);

} // namespace article_upsert
