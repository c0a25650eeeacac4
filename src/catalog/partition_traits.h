// What a partition does, beyond what its parent does, when a row is written.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

// As much of a trigger as matters to us, which its clones on other partitions share.
struct TriggerTraits {
    Oid function;
    int16 type;
    char enabled;
    ColumnSet update_of; // as columns of the target

    bool operator==(const TriggerTraits&) const = default;

    // As a trigger of the target itself, with these four fields set.
    Trigger as_trigger() const;
};

struct PartitionTraits {
    Vector<TriggerTraits> triggers; // cloned ones too, as each can be enabled by itself
    Vector<std::string_view>
        checks;                    // as nodeToString writes them; those that call a user's function
    Vector<Oid> referenced_tables; // by foreign keys
    bool has_unique_constraint = false; // or an exclusion constraint, which the parent lacks
    bool has_deferrable_index = false;
    bool has_generated_column = false; // that the parent does not generate

    bool operator==(const PartitionTraits&) const = default;

    // In the current memory context.
    PartitionTraits copy() const;
};

// Reads the catalogs without locking the partition, so the result may be outdated at once. An
// invalidation then follows. Nothing if it is no partition any more.
std::optional<PartitionTraits> read_partition_traits(const Table& table, Oid partition);

} // namespace article_upsert
