// Guides the planner whenever it plans one of our statements, and leaves every other query alone.
//
// Only the scan of the target is prescribed. The subqueries of policies are planned as usual.
#pragma once

#include "statements/plan_cache.h"

namespace article_upsert {

// The library calls this once, when it is loaded.
void install_planner_hooks();

// Runs the statement with its generic plan, which is made first if there is no valid one.
// The statement has one more user meanwhile. Unless it fires its AFTER triggers, it queues them
// for the enclosing query.
int execute_generic_plan(Prepared& prepared, const SPIExecuteOptions& options, bool fires_triggers);

} // namespace article_upsert
