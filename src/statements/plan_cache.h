// The prepared statements for one table and one list of keys.
#pragma once

#include "statements/set_relation.h"

namespace article_upsert {

struct Prepared {
    Statement statement;
    MemoryContext context;
    TupleDesc set_type = nullptr; // of the relation that a set statement reads
    SPIPlanPtr plan = nullptr;
    int generation = 0; // of the generic plan that was made under our planner settings
    size_t bytes = 0;
    uint64 rows = 0; // handled by this statement and those it replaced
    uint64 replan_at = 0;
    int users = 0; // a trigger may call back in while the statement runs
    bool is_replaced = false;
};

class PlanCache {
public:
    PlanCache(const Table& table, std::span<const Key> keys) : table_(table), keys_(keys) {}

    // A statement whose plan is valid now. It lasts until the next call of this function, or for
    // as long as it has users. If it reads a set, "set" is given its columns.
    Prepared& get(const StatementKind& kind, SetRelation& set);

    size_t bytes() const { return bytes_; }

    // Plans live outside this cache's memory context, so they must be freed before it is.
    void free_all();

private:
    Prepared& prepare(const StatementKind& kind, SetRelation& set);
    void make_room();
    void free_at(size_t position);

    MemoryContext context_ = CurrentMemoryContext;
    const Table& table_;
    std::span<const Key> keys_;
    Vector<Prepared*> recent_; // the most recently used first
    size_t bytes_ = 0;
};

} // namespace article_upsert
