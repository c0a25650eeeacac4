#pragma once

#include "rules/request.h"

namespace article_upsert {

// The result is in the current memory context.
const SyncKeys* resolve_sync_keys(const Table& table, const KeyChoice& choice,
                                  const RequestOptions& options);

// Returns what a sync has to know of a row to find it again, and to put its writes in order.
ColumnSet columns_read_by_sync(const Table& table, const SyncKeys& keys);

} // namespace article_upsert
