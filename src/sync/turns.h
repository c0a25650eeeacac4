// The advisory locks by which syncs of the same rows take turns, until their transactions end.
//
// Without them two syncs would each miss the rows that the other inserts, and leave a mixture of
// their inputs.
#pragma once

#include "sync/feed.h"

namespace article_upsert {

// Returns false for a role that cannot write, which takes no turn.
bool wait_for_turn(SyncState& sync, Feed& feed);

} // namespace article_upsert
