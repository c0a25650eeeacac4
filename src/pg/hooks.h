// The server's hooks and callbacks whose signatures depend on its version.
//
// Each hook takes one function, which is installed when the library is loaded. The hooks of other
// extensions still run.
#pragma once

#include "pg/function_ref.h"

namespace article_upsert {

// The wrapper is called in place of the planner, and must call "plan" itself.
using PlannerWrapper = PlannedStmt* (*)(const char* query_text, FunctionRef<PlannedStmt*()> plan);
void wrap_planner(PlannerWrapper wrapper);

// The observer is called when the planner has read the catalogs for a relation.
using RelationObserver = void (*)(PlannerInfo* root, RelOptInfo* rel);
void observe_planned_relations(RelationObserver observer);

inline uint32 syscache_hash(int cache, Oid object) {
    return GetSysCacheHashValue1(cache, ObjectIdGetDatum(object));
}

// The observer gets the hash of each entry of the syscache that is invalidated, or 0 for all.
template <void (*Observer)(int cache, uint32 hash)>
void observe_syscache(int cache) {
    CacheRegisterSyscacheCallback(
        cache, [](Datum /*unused*/, int changed, uint32 hash) { Observer(changed, hash); }, 0);
}

} // namespace article_upsert
