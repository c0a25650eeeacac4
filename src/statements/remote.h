// What a call needs around its statements when Citus sends them to other nodes.
#pragma once

#include "pg/function_ref.h"
#include "statements/statement.h"

namespace article_upsert {

// Keeps the other nodes' transactions open, and so their row locks held, while body runs.
void in_remote_transaction(FunctionRef<void()> body);

// Runs one statement so that it can be routed, its values arrive whole, and its failure can be
// recovered from.
void run_remotely(const Statement& statement, FunctionRef<void()> execute);

// Both nodes parse and plan a VALUES list value by value, but an array as one. It cannot hold other
// arrays, unnest takes records apart, and Citus routes an INSERT by its VALUES.
bool fits_in_arrays(const Table& table, std::span<const Key> keys, const StatementKind& kind);

inline Oid routing_list_type(const Table& table) {
    return get_array_type(table.columns[table.routing_column].type);
}

} // namespace article_upsert
