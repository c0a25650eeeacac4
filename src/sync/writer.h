// Makes the writes of a plan, in their order, and reports their results.
//
// Each names the version of its row that the plan saw, so none can overwrite or delete what another
// transaction has done since.
#pragma once

#include "sync/plan.h"
#include "sync/parked_rows.h"

namespace article_upsert {

class Writer {
public:
    Writer(SyncState& sync, SyncPlan& plan, Report& report)
        : sync_(sync), call_(sync.call), plan_(plan), report_(report), statements_(sync) {}

    // Locks the rows that the plan writes. Returns the first that is no longer as the plan saw it.
    // Such a row is locked too, if a key finds it, so the next plan can rely on it.
    std::optional<RowVersion> lock_rows();

    // Takes whole units, and writes them as sets where it can. If it returns false, a row was left
    // as it was, and all must be rolled back.
    bool write(ScheduledWrites writes);

    // Writes one unit row by row, which shows why a row is left as it was. Only after lock_rows.
    void write_singly(ScheduledWrites unit);

    // Whether a BEFORE trigger may have put a row out of its input's reach, in a sync that deletes.
    bool may_have_changed_key() const { return may_have_changed_key_; }

    void close() { parked_.close(); }

private:
    SetMembers load_set(ScheduledWrites writes);
    bool write_set(SetMembers members);
    bool write_unit(ScheduledWrites unit);
    SetMember* write_row(int32 change);
    Match* lock_again(const SearchKeys& address, const RowVersion& seen);
    [[noreturn]] void report_taken_row() const;
    SetMember* lock_row(int32 change, bool& has_gone);
    bool park(int32 change);
    SetMember* unpark(int32 change, const ParkedRow& row);
    void finish(SetMember& member);
    void report(const SetMember& member);
    void refuse_cascades(FunctionRef<void()> body);

    SyncState& sync_;
    Call& call_;
    SyncPlan& plan_;
    Report& report_;
    SetStatements statements_;
    ParkedRows parked_{sync_.table, plan_.stored().columns(), plan_.change_count()};

    bool has_locked_ = false;
    bool may_have_changed_key_ = false;
};

} // namespace article_upsert
