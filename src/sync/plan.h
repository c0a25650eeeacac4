// What a sync is going to write, given the table at one instant.
#pragma once

#include "write/set_statements.h"
#include "sync/dependencies.h"
#include "sync/matching.h"

namespace article_upsert {

// Each input that the comparison has left is a change, and after them each missing row. A plan
// keeps only their numbers, and decides a change again whenever it is needed.
class SyncPlan {
public:
    // Reads the table, and reports every result that takes no write; in a dry run, the others too.
    // Raises the error of a limit that is passed.
    SyncPlan(SyncState& sync, Feed& feed, Report& report);

    ScheduledWrites writes() const { return writes_; }
    Write write_of(int32 change) const { return kinds_[change]; }
    bool deletes_rows() const { return deletes_ > 0; }
    bool gives_references() const; // whether an input may give a foreign key within the table
    const StoredRows& stored() const { return stored_; }

    // The change, in the current memory context, decided for its row as it was or as it is "now".
    // Its position is its line in the report, and its search keys are those of address_of.
    SetMember* load(int32 change, const Match* now = nullptr);

    // The first unique key that has the row, if any, which finds it wherever it moves.
    SearchKeys address_of(Row row);

    void reject(int32 change, const ErrorData* error);

    void close() { stored_.close(); }

private:
    int32 input_count() const { return difference_.inputs.size(); }
    Input input_of(int32 change);
    Match* row_of(int32 change);

    void decide_all(DependencyFinder& dependencies);
    Decision decide_change(int32 change, const Input& input, const Match* matches);
    void put_in_order(DependencyFinder& dependencies);
    void reject_cycle(std::span<const int32> changes);

    SyncState& sync_;
    Feed& feed_;
    Report& report_;
    StoredRows stored_;
    Difference difference_;
    Matching matching_;
    std::span<Write> kinds_; // by change
    int64 deletes_ = 0;
    ScheduledWrites writes_;
};

} // namespace article_upsert
