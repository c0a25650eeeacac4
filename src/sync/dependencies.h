// Finds the changes of a sync that have to wait for others: for a unique value that another row
// gives up, or because of a foreign key within the table.
#pragma once

#include "sync/key_sort.h"
#include "sync/schedule.h"
#include "sync/sync_state.h"

namespace article_upsert {

class DependencyFinder {
public:
    explicit DependencyFinder(SyncState& sync);

    // Takes a decision to write. What it notes is in the current memory context until flush().
    // If it fails, it has noted nothing.
    void note(int32 change, const InputRow& input, const Decision& decision);

    // Not to be called in a subtransaction that the finder is to outlive.
    void flush();

    // The handler is given each change that takes a unique value, and the one that gives it up. It
    // sees inserts and deletes only in a sync with many scopes.
    using HandOverHandler = FunctionRef<void(int32 taker, int32 giver)>;
    void finish(Schedule& schedule, HandOverHandler on_hand_over);

private:
    // What a change does with a value.
    enum Use : int32 {
        gives_up,
        withdraws, // gives up a referenced value, which fires the foreign key's action
        takes,
        referred_before,
        refers_after,
    };
    static constexpr int32 use_count = 5;

    // A unique index or a foreign key, with the values that changes use in it.
    struct ValueUses {
        const Key* unique;
        const SelfReference* reference; // NULL for a unique index
        KeySort sort;
    };

    struct Entry {
        KeySort* sort;
        Row parts;
        int32 tag;
    };

    Dependency kind_of(const Key& index) const;
    void add_for_unique_value(Schedule& schedule, std::span<const int32> tags, const Key& index,
                              HandOverHandler on_hand_over) const;
    static void add_for_referenced_value(Schedule& schedule, std::span<const int32> tags);
    static std::optional<int32> change_that(Use use, std::span<const int32> tags);

    SyncState& sync_;
    Vector<ValueUses> constraints_;
    GrowingArray<Entry> noted_;
    int32 complete_ = 0; // of the noted entries
};

} // namespace article_upsert
