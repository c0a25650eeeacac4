// Drops the inputs that leave their row as it is, with those rows. A snapshot mostly repeats the
// table, and a hash join on one key shows that far more cheaply than full matching can.
//
// A pair is dropped only if no other input can have anything to do with it. So whatever is left
// gets the same result with or without it, and any doubt just leaves a pair in.
#pragma once

#include "sync/stored_rows.h"

namespace article_upsert {

// What is left. From here on, inputs and rows are known by their numbers in these arrays.
struct Difference {
    GrowingArray<Buckets::Location> inputs;
    GrowingArray<Buckets::Location> rows;
    int64 dropped_rows = 0; // but not those that are soft-deleted
};

// The same feed and rows always give the same result. The repeats are left out, and do not go to
// on_pair.
Difference compare(SyncState& sync, Feed& feed, StoredRows& stored, PairHandler on_pair);

} // namespace article_upsert
