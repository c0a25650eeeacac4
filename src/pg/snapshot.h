#pragma once

#include "pg/server.h"

namespace article_upsert {

// Runs body, if asked, with a snapshot that shows all that this transaction has written so far. A
// STABLE function reads with the active snapshot, which is otherwise that of the calling query.
template <typename Body>
void with_current_snapshot(bool is_needed, Body body) {
    if (is_needed) {
        CommandCounterIncrement();
        PushCopiedSnapshot(GetTransactionSnapshot());
        UpdateActiveSnapshotCommandId();
    }
    body();
    if (is_needed)
        PopActiveSnapshot();
}

} // namespace article_upsert
