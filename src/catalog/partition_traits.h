// What a partition does, beyond what its parent does, when a row is written.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

// This is as much of a trigger as matters to us. Its clones on other partitions have the same.
struct TriggerTraits {
    Oid function;
    int16 type;
    char enabled;
    ColumnSet update_of; // as columns of the target

    bool operator==(const TriggerTraits&) const = default;

    // Returns it as a trigger of the target itself, with these four fields set.
    Trigger as_trigger() const;
};

struct PartitionTraits {
    Vector<TriggerTraits> triggers; // cloned ones too, as each can be enabled by itself
    // These call a user's function, and are as nodeToString writes them.
    Vector<std::string_view> checks;
    Vector<Oid> referenced_tables; // by foreign keys
    ColumnSet referenced;          // the columns of the target that a foreign key refers to here
    bool has_unique_constraint = false; // or an exclusion constraint, which the parent lacks
    bool has_deferrable_index = false;
    bool has_generated_column = false; // that the parent does not generate

    // The parent generates these too, but by another expression.
    ColumnSet generated_otherwise;

    bool operator==(const PartitionTraits&) const = default;

    // The copy is in the current memory context.
    PartitionTraits copy() const;
};

// Reads the catalogs without locking the partition, so the result may be outdated at once. An
// invalidation then follows. Returns nothing if the relation is no partition any more.
std::optional<PartitionTraits> read_partition_traits(const Table& table, Oid partition);

} // namespace article_upsert
