// Reads the table again after a sync's writes, if anything else may have written to it meanwhile.
//
// The row of every input that matched or was inserted must be there, its key must find it, and no
// foreign key may have changed a column that the input gives. This looks at the outcome and not at
// the route, so it also catches the routes that nobody has thought of.
#pragma once

#include "sync/plan.h"

namespace article_upsert {

// Raises an error if the sync's own triggers or foreign keys have spoilt its result. Returns false
// if the writes must be rolled back and planned again, as when another transaction has.
bool check_result(SyncState& sync, Feed& feed, SyncPlan& plan, bool may_have_changed_key);

// At REPEATABLE READ, raises 40001 if another transaction has changed the children of these parents
// since the snapshot. Locking a parent does not show that, as that save need not have written it.
void require_current_children(SyncState& sync, Feed& feed, const SyncPlan& plan);

// The key is given as search_label writes it.
[[noreturn]] void report_unfound_row(const Table& table, const char* key);
[[noreturn]] void report_changed_by_foreign_key(const Table& table, const char* detail = nullptr);

} // namespace article_upsert
