#include "call/query_watch.h"

#include "statements/statement.h"

namespace article_upsert {
namespace {

ExecutorStart_hook_type next_executor_start = nullptr;
ExecutorEnd_hook_type next_executor_end = nullptr;
QueryWatch* innermost = nullptr;

Oid partition_root(Oid relation) {
    List* ancestors = get_rel_relispartition(relation) ? get_partition_ancestors(relation) : NIL;
    return ancestors != NIL ? llast_oid(ancestors) : relation;
}

// With ON CONFLICT DO NOTHING an insert needs no other privilege, but the first row wins.
bool only_appends(const PlannedStmt& plan) {
    return !plan.hasModifyingCTE && IsA(plan.planTree, ModifyTable) &&
           castNode(ModifyTable, plan.planTree)->onConflictAction == ONCONFLICT_NONE;
}

} // namespace

QueryWatch::QueryWatch(Oid target) : target_root_(partition_root(target)) {}

void QueryWatch::during(FunctionRef<void()> body) {
    outer_ = std::exchange(innermost, this);
    PG_TRY();
    { body(); }
    PG_FINALLY();
    { innermost = outer_; }
    PG_END_TRY();
}

bool QueryWatch::require_no_writes_since(uint64 write_count) {
    order_matters_ |= write_count_ != write_count;
    return write_count_ == write_count;
}

void QueryWatch::install_hooks() {
    next_executor_start =
        ExecutorStart_hook != nullptr ? ExecutorStart_hook : standard_ExecutorStart;
    ExecutorStart_hook = on_executor_start;
    next_executor_end = ExecutorEnd_hook != nullptr ? ExecutorEnd_hook : standard_ExecutorEnd;
    ExecutorEnd_hook = on_executor_end;
}

void QueryWatch::note_call(Oid table) {
    for (QueryWatch* watch = innermost; watch != nullptr; watch = watch->outer_) {
        watch->user_query_count_++;
        watch->note_use(table, true, true, false);
    }
}

void QueryWatch::on_executor_start(QueryDesc* query, int flags) {
    for (QueryWatch* watch = innermost; watch != nullptr; watch = watch->outer_)
        watch->note_query(*query->plannedstmt);
    next_executor_start(query, flags);
}

void QueryWatch::on_executor_end(QueryDesc* query) {
    Oid written = first_result_relation(*query->plannedstmt);
    if (innermost != nullptr && OidIsValid(written) && InNoForceRLSOperation() &&
        query->estate->es_processed > 0) {
        Oid root = partition_root(written);
        for (QueryWatch* watch = innermost; watch != nullptr; watch = watch->outer_)
            if (watch->target_root_ == root)
                (query->operation == CMD_DELETE ? watch->cascades_.deleted
                                                : watch->cascades_.updated) +=
                    query->estate->es_processed;
    }
    next_executor_end(query);
}

void QueryWatch::note_query(const PlannedStmt& plan) {
    // What the functions in a parallel worker do is out of sight.
    order_matters_ |= plan.parallelModeNeeded;
    bool can_write = plan.commandType != CMD_SELECT || plan.hasModifyingCTE;
    bool is_foreign_key_query = InNoForceRLSOperation();

    ListCell* cell = nullptr;
    foreach (cell, plan.rtable) {
        auto* entry = lfirst_node(RangeTblEntry, cell);
        // The planner adds partitions with no privilege to check, beside their parent.
        AclMode privileges = required_privileges(plan, *entry);
        if (privileges == 0 || strcmp(entry->eref->aliasname, target_alias) == 0)
            continue;

        bool writes = can_write && privileges != ACL_SELECT;
        // A cascade reads only the rows that it changes, each on behalf of one row of the target.
        bool reads =
            (privileges != ACL_INSERT || !only_appends(plan)) && !(writes && is_foreign_key_query);
        user_query_count_ += !is_foreign_key_query;
        note_use(entry->relid, reads, writes, is_foreign_key_query);
    }
}

void QueryWatch::note_use(Oid relation, bool reads, bool writes, bool is_foreign_key_query) {
    write_count_ += writes;
    if (order_matters_)
        return;
    auto use = std::find_if(uses_.begin(), uses_.end(),
                            [&](const TableUse& known) { return known.relation == relation; });
    if (use == uses_.end())
        use = uses_.insert(use, {relation, partition_root(relation), false, false});

    if (use->root != target_root_) {
        use->is_read |= reads;
        use->is_written |= writes;
        wrote_elsewhere_ |= writes;
        for (const TableUse& other : uses_)
            order_matters_ |= other.root == use->root &&
                              ((reads && other.is_written) || (writes && other.is_read));
    } else if (is_foreign_key_query) {
        foreign_key_used_target_ = true;
    } else {
        order_matters_ = true;
    }
    // A foreign key to the target looks there for a key that a row has given up, which is harmless.
    // With a write to another table, though, this may be a cascade on its way back.
    order_matters_ |= foreign_key_used_target_ && wrote_elsewhere_;
}

} // namespace article_upsert
