// Finds the partition that can hold a key's value, without opening or locking any other.
#pragma once

#include "catalog/key.h"

namespace article_upsert {

struct Partition {
    Oid oid;
    Oid parent; // none for the table itself

    bool operator==(const Partition&) const = default;
    bool operator<(const Partition& other) const { return oid < other.oid; }
};

// The partitions that a statement may touch, with all their ancestors up to the table itself, in
// the order of their OIDs. An empty list stands for all of them.
using PartitionList = std::span<const Partition>;

// A router lasts for the preparation of one statement, as it keeps the partitioned tables open.
class PartitionRouter {
public:
    struct Level;

    // Where the search for a value ended.
    struct Route {
        Oid leaf = InvalidOid;         // none if no partition accepts the value
        const Level* parent = nullptr; // NULL if the key does not determine the partition
    };

    // The table must be partitioned, and locked.
    PartitionRouter(const Table& table, std::span<const Key> keys);

    Route route(int key, Row key_parts);

    // Returns what a statement needs in order to reach the ends of these routes.
    static PartitionList partitions_of(std::span<const Route> routes);

    void close();

private:
    Level* open_level(Relation relation, const Level* parent);
    Level* child_level(Level& level, int index);

    const Table& table_;
    std::span<const Key> keys_;
    Vector<Level*> levels_; // the table's own comes first
};

} // namespace article_upsert
