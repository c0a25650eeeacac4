// Runs statements through SPI for one call, which must be connected.
#pragma once

#include "pg/function_ref.h"
#include "statements/plan_cache.h"
#include "pg/snapshot.h"

namespace article_upsert {

// The handler is given each returned row, with its values copied into the caller's memory context.
// Those of a scan are not copied, and last only until it returns.
using RowHandler = FunctionRef<void(const Fetched&)>;

class StatementRunner {
public:
    explicit StatementRunner(PlanCache& plans) : plans_(plans) {}

    // These return the number of rows that the statement found or wrote. On a partitioned table
    // a set is searched, locked and updated partition by partition, and in its own order in each.
    uint64 run(const StatementKind& kind, const Operands& operands, RowHandler on_row);
    uint64 run_set(const StatementKind& kind, size_t count, FunctionRef<Operands(size_t)> operands,
                   RowHandler on_row);

    // The AFTER triggers of the statements in body, and so the checks of foreign keys and
    // deferrable constraints, wait until its end. It must not roll back a subtransaction of its
    // own.
    void as_one_statement(FunctionRef<void()> body);

    // Returns how often the text of the query names the table, or 0 if it is not this runner's.
    int references_to_table(const QueryDesc& query) const;

    bool is_running_remotely() const { return running_remotely_ > 0; }

private:
    uint64 execute(Prepared& prepared, const ColumnSet& read, ParamListInfo parameters,
                   RowHandler on_row);
    uint64 run_listed_set(const StatementKind& kind, FunctionRef<Operands(size_t)> operands,
                          RowHandler on_row);

    PlanCache& plans_;
    SetRelation set_;
    int holding_triggers_ = 0;
    int running_remotely_ = 0;
};

// Whether the query is a statement of any call.
bool is_engine_statement(const QueryDesc& query);

// Statements with Command::look_up_by_first_key or Command::scan must run in here, and then all see
// the same state of the table: that of the snapshot, with all that this transaction has written.
inline void in_one_snapshot(FunctionRef<void()> body,
                            Snapshot snapshot = GetTransactionSnapshot()) {
    push_with_own_writes(snapshot);
    body();
    PopActiveSnapshot();
}

// Takes SHARE ROW EXCLUSIVE on the table and its partitions.
void lock_table(Oid table, bool wait);

} // namespace article_upsert
