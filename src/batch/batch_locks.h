// The advisory locks by which batches on one table keep out of each other's way. They last for one
// call, and none is needed for a right result.
#pragma once

#include "batch/batch_row.h"
#include "write/key_functions.h"

namespace article_upsert {

class BatchLocks {
public:
    // It must be made before the batch writes.
    BatchLocks(Call& call, bool may_hold_rows, bool goes_row_by_row);

    // All batches share the table, except one that has reason to fear a deadlock.
    void enter();

    // Queues behind the batches that search for any of the same key values, if these are all the
    // rows and they are few. Then it does not matter in which order the rows are written, so small
    // batches never deadlock. Without this, those that go row by row do so within their first
    // calls.
    void queue_by_keys(const KeyFunctions& functions, std::span<const BatchRow> rows);

    // After an error they go with the subtransaction instead.
    void release();

    // The batch calls this after that rollback, before it enters again.
    void note_deadlock();

private:
    struct Held {
        LOCKTAG tag;
        LOCKMODE mode;
    };

    void acquire(uint16 space, uint32 value, LOCKMODE mode, bool wait);

    Call& call_;
    bool had_written_;
    // If we hold a row already, another batch may be waiting for it with one of these locks held.
    // To wait for that lock would be a deadlock.
    bool may_queue_;
    bool is_alone_;
    bool is_waiting_ = false;
    Vector<Held> held_;
};

} // namespace article_upsert
