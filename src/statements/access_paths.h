// Chooses how a statement reads its target: by ctid, or through the index of its key.
//
// Costs are a poor guide here. A table that was analysed while small gets a sequential scan, and
// if each tenant had one row, any index that begins with the tenant looks as good as the right one.
// A batch then changes all that under a plan that is already made.
#pragma once

#include "statements/statement.h"

namespace article_upsert {

// Replaces the paths of the target, or of one of its leaf partitions. Returns false if the choice
// had to be left to the costs after all: the key has no index, or a policy bars the use of it.
bool choose_access_path(const Statement& statement, PlannerInfo* root, RelOptInfo* rel);

} // namespace article_upsert
