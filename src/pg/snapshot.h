#pragma once

#include "pg/server.h"

namespace article_upsert {

inline void push_with_own_writes(Snapshot snapshot) {
    CommandCounterIncrement();
    PushCopiedSnapshot(snapshot);
    UpdateActiveSnapshotCommandId();
}

// Runs body, if asked, with a snapshot that shows all that this transaction has written so far. A
// STABLE function reads with the active snapshot, which is otherwise that of the calling query.
template <typename Body>
void with_current_snapshot(bool is_needed, Body body) {
    if (is_needed)
        push_with_own_writes(GetTransactionSnapshot());
    body();
    if (is_needed)
        PopActiveSnapshot();
}

} // namespace article_upsert
