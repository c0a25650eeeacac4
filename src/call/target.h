// Locks a call's table, and checks that the caller may use it.
#pragma once

#include "rules/request.h"

namespace article_upsert {

// These take the first lock of a call, in a mode that is never upgraded.
Relation open_target(Oid table, bool only_reads = false);
// Returns NULL if the search path has no such relation.
Relation open_target(const char* name);

// Statements check privileges too, but a call may fail, wait or end before it runs one.
void check_privileges(Relation relation, const Options& options);

// Returns whether the request takes the table lock although the setting does not ask for it.
// Refuses one that needs the lock and may not take it.
bool needs_table_lock(const Request& request);

// The caller must be connected to SPI.
void take_table_lock(Relation relation);

} // namespace article_upsert
