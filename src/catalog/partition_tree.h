// The partitions of a table, of every level, as far as they matter to its description.
//
// A call locks only the partitions that it touches, so any other can change at any time. An
// invalidation puts a partition in doubt, and it is then read again. Mostly nothing has changed, as
// the cause was VACUUM or TRUNCATE.
#pragma once

#include "catalog/partition_traits.h"

namespace article_upsert {

// Returns the relation itself if it is no partition.
Oid partition_root(Oid relation);

class PartitionTree {
public:
    // Refuses partitions that cannot be written. The table must have its columns.
    explicit PartitionTree(const Table& table);

    bool has(Oid relation) const { return find(relation) != members_.size(); }

    // Partitions that are alike share one entry.
    std::span<const PartitionTraits> traits() const { return {traits_.data(), traits_.size()}; }

    // Returns the size of all partitions when each was last analysed or vacuumed.
    int64 estimated_pages() const;

    // Invalidation callbacks call this. InvalidOid stands for every relation.
    void doubt(Oid relation);

    // Returns whether traits() still describes the partitions.
    bool is_current();

    // Every write calls this afterwards. While we waited for a partition's lock, its holder may
    // have given it a trigger that the call has not reckoned with.
    void refuse_new_triggers();

private:
    struct Member {
        Oid oid;
        int traits; // position in traits_
        bool is_doubted;
    };

    size_t find(Oid relation) const;
    void resolve_doubts();
    void read(Oid relation, Vector<Oid>& pending);
    void learn(Member& member, const PartitionTraits& traits);
    void compare(const Member& member, const PartitionTraits& traits);

    MemoryContext context_ = CurrentMemoryContext;
    const Table& table_;
    Vector<Member> members_; // includes the table itself, and is sorted by OID
    Vector<PartitionTraits> traits_;
    Vector<Oid> with_new_triggers_;
    bool is_described_ = false;
    bool is_outdated_ = false;
    bool has_doubts_ = false;
    bool is_resolving_ = false;
};

} // namespace article_upsert
