// The advisory locks by which batches on one table keep out of the way of each other and of syncs.
// They last for one call, and none is needed for a right result.
#pragma once

#include "write/keyed_row.h"

namespace article_upsert {

class CallLocks {
public:
    // It says in which order the call meets its rows.
    enum class Order : uint8 {
        keys,   // a batch that writes sets
        inputs, // a batch that goes row by row
        sync,   // its deletes and updates come first, where a batch begins with its inserts
    };

    // It must be made before the call writes.
    CallLocks(const Call& call, bool may_hold_rows, Order order);

    // All calls share the table, except one that has reason to fear a deadlock.
    void enter();

    // Queues behind the batches that search for any of the key values with these hashes. Then it
    // does not matter in which order the rows are written, so small batches never deadlock. Without
    // this, those that go row by row do so within their first calls.
    void queue_by_keys(std::span<uint32> hashes);

    void release();

    // The call says this after its rollback and before it enters again. The locks are gone with the
    // subtransaction that took them, or have been released.
    void note_deadlock();

private:
    struct Held {
        LOCKTAG tag;
        LOCKMODE mode;
    };

    void acquire(uint16 space, uint32 value, LOCKMODE mode, bool wait);

    const Call& call_;
    Order order_;
    bool had_written_;
    // If we hold a row already, another batch may be waiting for it with one of these locks held.
    // To wait for that lock would be a deadlock.
    bool may_queue_;
    bool is_wary_;
    bool is_alone_;
    bool is_waiting_ = false;
    Vector<Held> held_;
};

} // namespace article_upsert
