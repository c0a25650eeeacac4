// Under "conflicts": "first_key", an input takes a key value from a row that is missing from the
// feed. These functions make the error for when that row stays and keeps the value.
#pragma once

#include "sync/matching.h"

namespace article_upsert {

// Takes the input's decision and the displaced row. Raises 23505 if the plan shows that both rows
// would have the value, which they could if the key has no unique index.
void check_displacement(SyncState& sync, const Displacement& displacement, const Input& input,
                        const Decision& decision, const Match& row);

// Takes the error from writing the input. If the displaced row was in its way, returns a copy that
// says so.
const ErrorData* blame_displaced_row(const SyncState& sync, const Displacement& displacement,
                                     const Match& row, const ErrorData* error);

} // namespace article_upsert
