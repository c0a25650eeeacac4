// Which changes to the catalogs outdate what was derived from a table's description.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

// What an invalidation callback is told.
struct Invalidation {
    static constexpr int relcache = -1;

    int cache;    // or the number of a syscache
    uint32 value; // a relation's OID, or the hash of a syscache's key; 0 for all
};

// Partitions are not among the dependencies; partition_tree.h deals with them.
class Dependencies {
public:
    // Casts, operators and their families change so seldom that any change counts.
    static constexpr std::array<int, 6> syscaches = {TYPEOID, PROCOID,  CASTSOURCETARGET,
                                                     OPEROID, AMOPOPID, AMPROCNUM};

    Dependencies(const Table& table, Relation relation);

    bool are_hit_by(Invalidation invalidation) const;

private:
    void add_functions_in(void* expression);

    Vector<Oid> relations_;
    Vector<uint32> types_;
    Vector<uint32> functions_;
};

} // namespace article_upsert
