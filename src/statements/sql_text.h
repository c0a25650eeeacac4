#pragma once

#include "statements/statement.h"

namespace article_upsert {

// Fills in the statement's inputs and outputs, and returns its text.
//
// The target is called target_alias, and a set of inputs i. "matches.key_N" stands for the
// condition of a key and "defaults.column_N" for a default, which parser_hooks.h supplies.
const char* write_sql(Statement& statement);

// Returns the relation's present name with its schema, quoted.
const char* qualified_name(Oid relation);

} // namespace article_upsert
