#include "call/query_watch.h"

#include "catalog/names.h"
#include "catalog/partition_tree.h"
#include "catalog/write_behaviour.h"

namespace article_upsert {
namespace {

ExecutorStart_hook_type next_executor_start = nullptr;
ExecutorEnd_hook_type next_executor_end = nullptr;
ProcessUtility_hook_type next_process_utility = nullptr;
QueryWatch* innermost = nullptr;

bool can_write(const PlannedStmt& plan) {
    return plan.commandType != CMD_SELECT || plan.hasModifyingCTE;
}

// With ON CONFLICT DO NOTHING an insert needs no other privilege, but the first row wins.
bool only_appends(const PlannedStmt& plan) {
    return !plan.hasModifyingCTE && IsA(plan.planTree, ModifyTable) &&
           castNode(ModifyTable, plan.planTree)->onConflictAction == ONCONFLICT_NONE;
}

// The server sets this mode for a foreign key's query, but it also lasts through the BEFORE
// triggers that the query fires. Only the query itself leaves its AFTER triggers to an outer one.
bool is_foreign_key_query(const QueryDesc& query, int flags) {
    return InNoForceRLSOperation() && (flags & EXEC_FLAG_SKIP_TRIGGERS) != 0 &&
           query.dest->mydest != DestSQLFunction && !is_engine_statement(query);
}

// These commands use no table, or only through queries that the executor's hooks show.
bool is_transparent(const Node* command) {
    constexpr std::array tags = {T_NotifyStmt,        T_LockStmt,        T_DoStmt,
                                 T_CallStmt,          T_FetchStmt,       T_ClosePortalStmt,
                                 T_DeclareCursorStmt, T_VariableShowStmt};
    return std::find(tags.begin(), tags.end(), nodeTag(command)) != tags.end();
}

bool has_unwatched_trigger(const ResultRelInfo& written) {
    const TriggerDesc* triggers = written.ri_TrigDesc;
    return triggers != nullptr &&
           std::any_of(triggers->triggers, triggers->triggers + triggers->numtriggers,
                       [](const Trigger& trigger) {
                           return trigger.tgenabled != TRIGGER_DISABLED &&
                                  !uses_executor_only(trigger.tgfoid);
                       });
}

} // namespace

QueryWatch::QueryWatch(const Call& call)
    : call_(call), target_root_(partition_root(call.table.oid)),
      order_matters_(call.related != nullptr && call.related->needs_order) {}

void QueryWatch::during(FunctionRef<void()> body) {
    outer_ = std::exchange(innermost, this);
    PG_TRY();
    { body(); }
    PG_FINALLY();
    { innermost = outer_; }
    PG_END_TRY();
}

void QueryWatch::stopping_cascades(FunctionRef<void()> stop, FunctionRef<void()> body) {
    stop_cascade_ = &stop;
    PG_TRY();
    { body(); }
    PG_FINALLY();
    { stop_cascade_ = nullptr; }
    PG_END_TRY();
}

bool QueryWatch::require_no_writes_since(uint64 write_count) {
    order_matters_ |= write_count_ != write_count;
    return write_count_ == write_count;
}

template <typename Note>
void QueryWatch::tell_all(Note note) {
    for (QueryWatch* watch = innermost; watch != nullptr; watch = watch->outer_)
        if (!watch->is_part_of_remote_statement())
            note(*watch);
}

// Citus runs a statement in this backend if the shard happens to be here. The description of such a
// table already assumes the worst of its triggers.
bool QueryWatch::is_part_of_remote_statement() const {
    for (const Call* call = &call_; call != nullptr; call = call->inner)
        if (!call->table.can.execute_locally && call->statements.is_running_remotely())
            return true;
    return false;
}

void QueryWatch::install_hooks() {
    next_executor_start =
        ExecutorStart_hook != nullptr ? ExecutorStart_hook : standard_ExecutorStart;
    ExecutorStart_hook = [](QueryDesc* query, int flags) {
        tell_all([&](QueryWatch& watch) { watch.note_start(*query, flags); });
        next_executor_start(query, flags);
    };

    next_executor_end = ExecutorEnd_hook != nullptr ? ExecutorEnd_hook : standard_ExecutorEnd;
    ExecutorEnd_hook = [](QueryDesc* query) {
        if (can_write(*query->plannedstmt))
            tell_all([&](QueryWatch& watch) { watch.note_finished_write(*query); });
        next_executor_end(query);
    };

    next_process_utility =
        ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
    ProcessUtility_hook = [](PlannedStmt* plan, auto... arguments) {
        // A setting writes no row, but may carry a value from one row to the next.
        if (IsA(plan->utilityStmt, VariableSetStmt))
            tell_all([](QueryWatch& watch) { watch.order_matters_ = true; });
        else if (!is_transparent(plan->utilityStmt))
            tell_all([](QueryWatch& watch) { watch.note_unwatched_code(); });
        next_process_utility(plan, arguments...);
    };
}

// Returns the call, or the inner call of it, whose statement the query is. Otherwise NULL.
const Call* QueryWatch::owner_of(const QueryDesc& query) const {
    const Call* call = &call_;
    while (call != nullptr && call->statements.references_to_table(query) == 0)
        call = call->inner;
    return call;
}

void QueryWatch::note_start(const QueryDesc& query, int flags) {
    const PlannedStmt& plan = *query.plannedstmt;
    // What the functions in a parallel worker read is out of sight.
    order_matters_ |= plan.parallelModeNeeded;

    bool by_foreign_key = is_foreign_key_query(query, flags);
    // If our own statement names the table more often than we wrote it, a policy has added that.
    const Call* owner = owner_of(query);
    int own_references = owner != nullptr ? owner->statements.references_to_table(query) : 0;
    ListCell* cell = nullptr;
    foreach (cell, plan.rtable) {
        auto* entry = lfirst_node(RangeTblEntry, cell);
        // The planner adds partitions and children beside their parent, with no privilege to check.
        AclMode privileges = required_privileges(plan, *entry);
        if (privileges != 0 &&
            !(owner != nullptr && entry->relid == owner->table.oid && own_references-- > 0))
            note_entry(plan, entry->relid, privileges, by_foreign_key);
    }

    // Partitions count as their root, but a child may inherit from several tables.
    foreach (cell, plan.appendRelations) {
        const auto* link = lfirst_node(AppendRelInfo, cell);
        RangeTblEntry& parent = *rt_fetch(link->parent_relid, plan.rtable);
        if (parent.rtekind == RTE_RELATION && parent.relkind != RELKIND_PARTITIONED_TABLE)
            note_entry(plan, rt_fetch(link->child_relid, plan.rtable)->relid,
                       required_privileges(plan, parent), by_foreign_key);
    }
}

void QueryWatch::note_entry(const PlannedStmt& plan, Oid relation, AclMode privileges,
                            bool by_foreign_key) {
    bool writes = can_write(plan) && privileges != ACL_SELECT;
    // A cascade reads only the rows that it changes, each on behalf of one row of the target.
    bool reads = (privileges != ACL_INSERT || !only_appends(plan)) && !(writes && by_foreign_key);
    user_query_count_ += !by_foreign_key;
    write_count_ += writes;
    if (!order_matters_)
        note_use(relation, reads, writes, by_foreign_key);
}

// The target and the tables of its children are all written in sets.
std::optional<RelatedTable::Use> QueryWatch::own_use_of(Oid root) const {
    if (root == target_root_)
        return RelatedTable::Use::children;
    if (call_.related != nullptr)
        for (const RelatedTable& table : call_.related->tables)
            if (table.root == root)
                return table.use;
    return std::nullopt;
}

void QueryWatch::note_use(Oid relation, bool reads, bool writes, bool by_foreign_key) {
    auto use = std::find_if(uses_.begin(), uses_.end(),
                            [&](const TableUse& known) { return known.relation == relation; });
    if (use == uses_.end())
        use = uses_.insert(use, {relation, partition_root(relation), false, false});

    std::optional<RelatedTable::Use> own_use = own_use_of(use->root);
    if (!own_use) {
        use->is_read |= reads;
        use->is_written |= writes;
        wrote_elsewhere_ |= writes;
        cascaded_elsewhere_ |= writes && by_foreign_key;
        for (const TableUse& other : uses_)
            order_matters_ |= other.root == use->root &&
                              ((reads && other.is_written) || (writes && other.is_read));
    } else if (own_use != RelatedTable::Use::children) {
        // Lookups run ahead of their inputs' turns.
        order_matters_ |=
            writes || (!by_foreign_key && own_use == RelatedTable::Use::looked_up_or_inserted);
    } else if (!by_foreign_key) {
        order_matters_ = true;
    } else if (call_.has_children() && !writes) {
        foreign_key_read_family_ = true;
    } else {
        foreign_key_used_target_ = true;
    }
    // A foreign key to the target looks there for a key that a row has given up, which is harmless.
    // With a write to another table, though, this may be a cascade on its way back. Children's
    // foreign keys read their parents all the time, so those reads count only beside a cascade.
    order_matters_ |= (foreign_key_used_target_ && wrote_elsewhere_) ||
                      (foreign_key_read_family_ && cascaded_elsewhere_);
}

// The executor knows which relations the query has opened for writing, however they were reached:
// through a view, a rule, a parent table or the routing of a row.
void QueryWatch::note_finished_write(const QueryDesc& query) {
    const PlannedStmt& plan = *query.plannedstmt;
    const EState& state = *query.estate;
    const Call* owner = owner_of(query);
    if (owner == &call_)
        return;
    // The executor does not count the rows of a rule's action or of a WITH query.
    bool may_have_written = state.es_processed > 0 || !plan.canSetTag || plan.hasModifyingCTE;

    bool is_cascade = is_foreign_key_query(query, state.es_top_eflags) && plan.canSetTag;
    bool may_delete =
        plan.hasModifyingCTE || (plan.commandType != CMD_INSERT && plan.commandType != CMD_UPDATE);

    bool reached_target = false;
    for (List* relations :
         {state.es_opened_result_relations, state.es_tuple_routing_result_relations}) {
        ListCell* cell = nullptr;
        foreach (cell, relations) {
            const auto* written = lfirst_node(ResultRelInfo, cell);
            if (has_unwatched_trigger(*written))
                note_unwatched_code();
            if (!may_have_written)
                continue;
            Oid root = partition_root(RelationGetRelid(written->ri_RelationDesc));
            reached_target |= root == target_root_;
            other_writes.may_have_taken_children |= owner == nullptr &&
                                                    (is_cascade || may_delete) &&
                                                    own_use_of(root) == RelatedTable::Use::children;
        }
    }

    if (reached_target && is_cascade) {
        note_cascade(query);
    } else if (reached_target) {
        other_writes.by_users_code = true;
        other_writes.users_code_may_have_deleted |= may_delete;
    }
}

void QueryWatch::note_cascade(const QueryDesc& query) {
    if (query.operation == CMD_DELETE) {
        other_writes.cascaded_deletes += query.estate->es_processed;
        if (stop_cascade_ != nullptr && query.estate->es_processed > 0)
            (*stop_cascade_)();
        return;
    }
    other_writes.cascaded_updates += query.estate->es_processed;

    // A partition may number its columns differently, so they are compared by name.
    const PlannedStmt& plan = *query.plannedstmt;
    ListCell* cell = nullptr;
    auto* numbers =
        static_cast<List*>(linitial(castNode(ModifyTable, plan.planTree)->updateColnosLists));
    foreach (cell, numbers) {
        const char* name = get_attname(first_result_relation(plan),
                                       static_cast<AttrNumber>(lfirst_int(cell)), false);
        if (int column = find_column(call_.table, name); column != no_column)
            other_writes.cascaded_columns.add(column);
    }
}

void QueryWatch::note_unwatched_code() {
    user_query_count_++;
    write_count_++;
    order_matters_ = true;
    other_writes.by_users_code = other_writes.users_code_may_have_deleted = true;
    other_writes.may_have_taken_children = true;
}

} // namespace article_upsert
