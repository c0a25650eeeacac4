// The locks by which batches on one table keep out of each other's way. They last for one call,
// and none is needed for a right result.
#pragma once

#include "batch/batch_row.h"
#include "batch/key_functions.h"
#include "pg/deadlocks.h"

namespace article_upsert {

class BatchLocks {
public:
    // Must be made before the batch writes.
    explicit BatchLocks(const Table& table) : table_(table.oid) {}

    // All batches share the table, except one that recovers from a deadlock.
    void enter(bool alone);

    // Queues behind the batches that seek any of the same key values, if these are all the rows
    // and they are few. Then it does not matter in which order the rows are written.
    void queue_by_keys(const KeyFunctions& functions, std::span<const BatchRow> rows);

    // After an error they go with the subtransaction instead.
    void release();

private:
    struct Held {
        LOCKTAG tag;
        LOCKMODE mode;
    };

    void acquire(uint16 space, uint32 value, LOCKMODE mode, bool wait);

    Oid table_;
    // A batch that waited for us could hold one of these locks, and would deadlock with us.
    bool has_written_ = transaction_has_written();
    Vector<Held> held_;
};

} // namespace article_upsert
