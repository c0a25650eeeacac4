// Looks up the rows of a whole set in one scan of the table, as a hash join would.
#pragma once

#include "write/set_statements.h"

namespace article_upsert {

// Adds to each member's matches the rows that this key finds, but at most two, which show a
// conflict. It must run in in_one_snapshot.
void look_up_by_scan(BulkCall& bulk, int key, SetMembers members, const ColumnSet& read);

} // namespace article_upsert
