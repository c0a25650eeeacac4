// Which partitions an execution of a statement has to touch.
#pragma once

#include "pg/function_ref.h"
#include "statements/partition_router.h"
#include "statements/statement.h"

namespace article_upsert {

PartitionList partitions_for_row(const Table& table, std::span<const Key> keys,
                                 const StatementKind& kind, const Operands& operands);

// A slice has those rows of a set that one execution takes.
struct SetSlice {
    size_t count;
    const uint32* positions = nullptr; // is NULL if the slice is the whole set, in its order
    PartitionList partitions = {};

    size_t position(size_t row) const { return positions != nullptr ? positions[row] : row; }
};

// For each row, the executor does a little work on every partition of the plan. So a set is ordered
// by partition, and cut into slices with a few partitions each. Two batches still meet the rows
// that they share in the same order, wherever their slices end.
Vector<SetSlice> slice_set(const Table& table, std::span<const Key> keys, const StatementKind& kind,
                           size_t count, FunctionRef<Operands(size_t)> operands);

} // namespace article_upsert
