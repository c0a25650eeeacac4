// Drops each stored row that an input merely repeats, while the table is being read.
//
// This is the usual case of what comparison.h does, and spares such a row being copied at all. It
// takes a feed that is in memory, and rules that cannot fail. All else is left to the comparison.
#pragma once

#include "sync/feed.h"

namespace article_upsert {

// The handler is given each pair that is dropped, with the decision that left its row as it is.
using PairHandler = FunctionRef<void(const Input&, const Decision&)>;

class Repeats {
public:
    // Unless it is wanted, it takes no row.
    Repeats(SyncState& sync, Feed& feed, bool is_wanted);

    // Returns whether an input repeats the row, whose leading key has this hash.
    bool take(uint32 hash, const Fetched& row);

    // Frees what take() needs.
    void finish();

    bool has(int64 position) const {
        return !versions_.empty() && ItemPointerIsValid(&versions_[position - 1].ctid);
    }

    // Counts the rows that were taken. None of them is soft-deleted.
    int64 count() const { return count_; }

    // The row of each decision has only the columns that its input gives.
    void for_each(PairHandler visit);

private:
    struct Slot {
        uint32 hash; // is 0 if the slot is free
        uint32 offset;
    };

    bool can_compare();
    Slot& slot_for(uint32 hash) const;

    SyncState& sync_;
    Feed& feed_;
    ColumnSet key_columns_;
    std::span<Slot> slots_;
    std::span<RowVersion> versions_; // by position
    int64 count_ = 0;
};

} // namespace article_upsert
