// What a failed attempt to write means. Single rows, batches and syncs all ask here, and differ
// only in how much they roll back.
#pragma once

#include "pg/deadlocks.h"
#include "write/keyed_row.h"
#include "write/limits.h"

namespace article_upsert {

enum class Failure : uint8 {
    // The same writes may succeed once our locks have been given up.
    deadlock,
    // Another transaction moved a row while we waited for it. The next attempt will find it.
    moved_row,
    // Another row has the value. That is a race if the row is new, and otherwise a row's fault.
    collision,
    // A row failed for its own data, and max_rejects may allow for that.
    row_fault,
    // It fails the call, unless it came only from writing several rows in one statement.
    statement_fault,
    // It says nothing about the rows, as a cancel does, and fails the call.
    interruption,
};

Failure classify_failure(const Call& call, const ErrorData& error);

// If the error is the fault of a child, returns where that is, as in "lines[2]". Otherwise NULL.
const char* fault_path(const ErrorData& error);

// Makes it such an error, and puts a step such as "lines" or "[2]" before its path.
void prefix_fault_path(ErrorData& error, const char* step);

// Whether the input that failed in this way can be rejected.
inline bool can_reject(Failure failure) {
    return failure == Failure::collision || failure == Failure::row_fault;
}

// Whether fewer rows at a time might succeed, or show which of them is at fault.
inline bool can_narrow(Failure failure) {
    return can_reject(failure) || failure == Failure::statement_fault;
}

// Counts the deadlocks of one call. It must be made before the call writes.
class DeadlockRetries {
public:
    explicit DeadlockRetries(const Call& call,
                             int limit_after_writes = limits::deadlocks_after_writes);

    // Asked after the rollback. If another attempt is allowed, the winner gets a head start.
    bool allow_another();

private:
    int left_;
};

// Returns the key whose index was violated, or NULL if it was none of these.
const Key* violated_key(const Request& request, const KeySet& keys, const ErrorData& violation);

// To be called when a lock has missed its row. Only a policy can keep a row that has not changed
// from being locked, so that is an error. Any other miss is a lost race.
void check_missed_lock(const Call& call, bool row_is_unchanged);

[[noreturn]] void report_read_only_row(const Table& table);
[[noreturn]] void report_lost_row();
[[noreturn]] void report_concurrent_update();
[[noreturn]] void report_starvation(const Call& call);

} // namespace article_upsert
