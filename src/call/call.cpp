#include "call/call.h"

#include "call/settings.h"
#include "call/target.h"
#include "input/filter_option.h"
#include "pg/errors.h"
#include "pg/snapshot.h"
#include "statements/remote.h"
#include "rules/rule_function.h"

namespace article_upsert {

void run_call(Relation relation, const RequestSpec& spec, const Options& options,
              FunctionRef<void(Call&)> body) {
    check_stack_depth();
    require_table(relation);
    check_privileges(relation, options);

    MemoryContext caller = CurrentMemoryContext;
    SPI_connect();
    MemoryContextSwitchTo(caller);

    // Describing the table locks its indexes, which could mean waiting.
    if (settings::locking == settings::table_nowait && !options.dry_run)
        take_table_lock(relation);
    CachedRequest* entry = &find_request(relation, spec);
    bool locks_table = settings::locking != settings::row || needs_table_lock(entry->request);
    if (locks_table && settings::locking != settings::table_nowait && !options.dry_run) {
        take_table_lock(relation);
        entry = &find_request(relation, spec);
    }

    for (Oid function : entry->request.functions)
        check_rule_function(function);

    const Table& table = entry->request.table;
    size_t plan_bytes = entry->plans.bytes();
    Call call = {
        .request = entry->request,
        .table = table,
        .options = options,
        .statements = StatementRunner(entry->plans),
        .evaluator = Evaluator(table.row_type),
        .history = entry->history,
        .has_row_security = relation->rd_rel->relrowsecurity &&
                            check_enable_rls(table.oid, InvalidOid, true) == RLS_ENABLED,
        .can_race = !locks_table || IsolationUsesXactSnapshot(),
    };
    auto run = [&] {
        with_current_snapshot(table.input_may_run_queries, [&] {
            read_conditions(table, options, call.only_if);
            if (options.scope.values != nullptr && call.request.sync == nullptr)
                call.scope = make<Scope>(call.request, options);
            body(call);
        });
    };
    while_counted(entry->users,
                  [&] { table.can.execute_locally ? run() : in_remote_transaction(run); });
    if (entry->plans.bytes() > plan_bytes)
        trim_requests();

    SPI_finish();
    // Open until now, so that no trigger could alter or drop it.
    relation_close(relation, NoLock);
}

} // namespace article_upsert
