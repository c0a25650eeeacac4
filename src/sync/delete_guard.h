// Stops a sync whose feed has arrived empty or cut short.
#pragma once

#include "sync/sync_state.h"

namespace article_upsert {

inline constexpr int errcode_too_many_deletes = MAKE_SQLSTATE('2', '3', 'U', '0', '4');

struct DeleteCounts {
    int64 inputs;
    int64 deletes;
    int64 rows_in_scope;
};

// In a dry run it only warns.
void check_deletes(const SyncState& sync, const DeleteCounts& counts);

} // namespace article_upsert
