// Does for the keys without an index what a unique index does for the others.
//
// An input may take a value that another row has, if that row is to give it up or to go. The plan
// cannot know that it will: its write may fail, or a rule or trigger may keep the value.
#pragma once

#include "sync/plan.h"

namespace article_upsert {

// Must come after the writes. Raises 23505 if one of them has given a row the key of another. It
// reads the table only if such a key of some input has matched another row than its own.
void refuse_doubled_keys(SyncState& sync, Feed& feed, SyncPlan& plan);

} // namespace article_upsert
