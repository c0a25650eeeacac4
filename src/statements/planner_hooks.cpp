#include "statements/planner_hooks.h"

#include "pg/hooks.h"
#include "pg/settings.h"
#include "statements/access_paths.h"
#include "statements/partition_pruning.h"

namespace article_upsert {
namespace {

// This stands for one of our statements while SPI has it. SPI may plan it again at any execution,
// as an invalidation can arrive with any lock that it takes.
struct Execution {
    Prepared& prepared;
    const DestReceiver* receiver;
    bool fires_triggers;
    volatile bool overrides_plan_cache_mode; // it is read after a longjmp
};

struct Planning {
    Prepared& prepared;
    PartitionPruning pruning;
};

// These are the innermost of each. Planning and execution both run users' functions, which can run
// queries.
Execution* execution = nullptr;
Planning* planning = nullptr;

set_rel_pathlist_hook_type next_rel_pathlist = nullptr;
ExecutorStart_hook_type next_executor_start = nullptr;

// force_custom_plan outranks CURSOR_OPT_GENERIC_PLAN, and would make a single call take 1.6 times
// as long for the same plan. We lift it only while the plan cache makes its choice, so no user's
// code sees that, and there is nothing for guc.c to keep track of.
void override_plan_cache_mode(Execution& current) {
    current.overrides_plan_cache_mode = plan_cache_mode == PLAN_CACHE_MODE_FORCE_CUSTOM_PLAN;
    if (current.overrides_plan_cache_mode)
        plan_cache_mode = PLAN_CACHE_MODE_AUTO;
}

void restore_plan_cache_mode(Execution& current) {
    if (current.overrides_plan_cache_mode)
        plan_cache_mode = PLAN_CACHE_MODE_FORCE_CUSTOM_PLAN;
    current.overrides_plan_cache_mode = false;
}

PlannedStmt* plan_with(Planning* guidance, FunctionRef<PlannedStmt*()> run_planner) {
    Planning* outer = std::exchange(planning, guidance);
    PlannedStmt* volatile plan = nullptr;
    PG_TRY();
    { plan = run_planner(); }
    PG_FINALLY();
    { planning = outer; }
    PG_END_TRY();
    return plan;
}

PlannedStmt* on_planner(const char* text, FunctionRef<PlannedStmt*()> run_planner) {
    if (execution == nullptr)
        return run_planner();
    Prepared& prepared = execution->prepared;
    if (text != prepared.source()->query_string)
        return plan_with(nullptr, run_planner);

    Planning guidance = {prepared, PartitionPruning(elements(prepared.partitions))};
    PlannedStmt* plan = nullptr;
    prepared.depends_on_costs = false;
    restore_plan_cache_mode(*execution);
    with_settings({{"enable_tidscan", "on"}, {"enable_partition_pruning", "on"}}, [&] {
        plan = plan_with(&guidance, run_planner);
        // Compiling would be done again for every row of a call.
        plan->jitFlags = PGJIT_NONE;
    });
    // The plan cache chooses once more when it has the generic plan.
    override_plan_cache_mode(*execution);
    return plan;
}

// Partitions get the alias of their parent.
bool is_target(PlannerInfo* root, const RelOptInfo* rel) {
    const RangeTblEntry* entry = planner_rt_fetch(rel->relid, root);
    return planning != nullptr && entry->rtekind == RTE_RELATION &&
           strcmp(entry->eref->aliasname, target_alias) == 0;
}

void on_relation_info(PlannerInfo* root, RelOptInfo* rel) {
    if (is_target(root, rel))
        planning->pruning.on_relation_info(root, rel);
}

void on_rel_pathlist(PlannerInfo* root, RelOptInfo* rel, Index number, RangeTblEntry* entry) {
    if (next_rel_pathlist != nullptr)
        next_rel_pathlist(root, rel, number, entry);
    if (is_target(root, rel) && !entry->inh && !IS_DUMMY_REL(rel) &&
        !choose_access_path(planning->prepared.statement, root, rel))
        planning->prepared.depends_on_costs = true;
}

void on_executor_start(QueryDesc* query, int flags) {
    if (execution != nullptr && query->dest == execution->receiver) {
        restore_plan_cache_mode(*execution);
        flags |= execution->fires_triggers ? 0 : EXEC_FLAG_SKIP_TRIGGERS;
    }
    next_executor_start(query, flags);
}

} // namespace

void install_planner_hooks() {
    wrap_planner(on_planner);
    observe_planned_relations(on_relation_info);
    next_rel_pathlist = std::exchange(set_rel_pathlist_hook, on_rel_pathlist);
    next_executor_start =
        ExecutorStart_hook != nullptr ? ExecutorStart_hook : standard_ExecutorStart;
    ExecutorStart_hook = on_executor_start;
}

int execute_generic_plan(Prepared& prepared, const SPIExecuteOptions& options,
                         bool fires_triggers) {
    Execution current = {prepared, options.dest, fires_triggers, false};
    Execution* outer = std::exchange(execution, &current);
    volatile int result = 0;

    prepared.users++;
    override_plan_cache_mode(current);
    PG_TRY();
    { result = SPI_execute_plan_extended(prepared.plan, &options); }
    PG_FINALLY();
    {
        restore_plan_cache_mode(current);
        prepared.users--;
        execution = outer;
    }
    PG_END_TRY();
    return result;
}

} // namespace article_upsert
