// What a call needs around its statements when Citus sends them to other nodes.
#pragma once

#include "pg/function_ref.h"

namespace article_upsert {

// Keeps the other nodes' transactions open, and so their row locks held, while body runs.
void in_remote_transaction(FunctionRef<void()> body);

// Runs a statement under settings with which it can be routed, and its values arrive whole.
void with_remote_settings(FunctionRef<void()> body);

// The most rows of so many values each that one VALUES list may have.
inline size_t max_remote_rows(size_t values_per_row) {
    return std::min(size_t{1000}, PG_UINT16_MAX / values_per_row);
}

} // namespace article_upsert
