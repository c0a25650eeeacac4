// What a sync is going to write, given the table at one instant.
#pragma once

#include "write/set_statements.h"
#include "sync/dependencies.h"
#include "sync/matching.h"
#include "sync/report.h"
#include "write/window.h"
#include "sync/generated_keys.h"

namespace article_upsert {

// A row that must be in the table after a sync, because an input matched it or was inserted as it.
struct KeptRow {
    int64 position;         // of that input, or 0 if the row is no one input's own
    const Match* unwritten; // is the stored row, unless the sync has written it
    Row row;                // as the sync left it
    const ColumnSet* given;
    KeySet keys; // that the input has
};
using KeptRowHandler = FunctionRef<void(const KeptRow&)>;

// Each input that the comparison has left is a change, and after them each missing row. A plan
// keeps only their numbers, and decides a change again whenever it is needed.
class SyncPlan {
public:
    // Reads the table, and reports every result that takes no write; in a dry run, the others too.
    // Raises the error of a limit that is passed.
    SyncPlan(SyncState& sync, Feed& feed, Report& report);

    ScheduledWrites writes() const { return writes_; }
    Write write_of(int32 change) const { return kinds_[change]; }
    int32 change_count() const { return static_cast<int32>(kinds_.size()); }
    bool has_left_lists_alone() const; // whether it has only compared the lists of some parent
    bool deletes_rows() const { return deletes_ > 0; }
    bool gives_references() const; // whether an input may give a foreign key within the table
    const StoredRows& stored() const { return stored_; }
    const KeySet& contested_keys() const { return matching_.contested_keys(); }

    // The change, in the current memory context, decided for its row as it was or as it is "now".
    // Its position is its line in the report, and its search keys are those of address_of.
    SetMember* load(int32 change, const Match* now = nullptr);

    // The first unique key that has the row, if any, which finds it wherever it moves.
    SearchKeys address_of(Row row);

    void reject(int32 change, const ErrorData* error);

    GeneratedKeys& generated_keys() { return generated_keys_; }

    // Must come after the writes. It compares the feed again, so as to have kept nothing for this.
    void for_each_kept_row(KeptRowHandler visit);

    // Must come after the writes. It visits each input that has given its row a value in this key.
    void for_each_taken_value(int key, FunctionRef<void(int64 position, Row parts)> visit);

    void close() {
        stored_.close();
        generated_keys_.close();
    }

private:
    int32 input_count() const { return difference_.inputs.size(); }
    Input input_of(int32 change);
    Match* row_of(int32 change);

    // These are in plan_families.cpp.
    bool needs_comparing(const Decision& decision) const;
    void compare_children();
    size_t compare_first(std::span<const int32> parents, Window& window);
    int32 scope_of(int32 change);
    void check_deletes_in_each_scope();
    void check_hand_over(int32 taker, int32 giver);

    void decide_all(DependencyFinder& dependencies);
    Decision decide_change(int32 change, const Input& input, const Match* matches);
    void put_in_order(DependencyFinder& dependencies);
    void reject_cycle(const Cycle& cycle);
    [[noreturn]] void report_unplaced(const Input& input);

    SyncState& sync_;
    Feed& feed_;
    Report& report_;
    StoredRows stored_;
    Difference difference_;
    Matching matching_;
    std::span<Write> kinds_; // by change
    int64 deletes_ = 0;
    GeneratedKeys generated_keys_{sync_.request, feed_.size()};
    GrowingArray<int32> parents_;   // the changes whose lists have to be compared
    std::optional<int32> unplaced_; // an input with an unreadable key, whose other keys find no row
    ScheduledWrites writes_;
};

} // namespace article_upsert
