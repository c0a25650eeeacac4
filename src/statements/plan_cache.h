// The prepared statements for one table and one list of keys.
#pragma once

#include "statements/partition_router.h"
#include "statements/set_relation.h"

namespace article_upsert {

struct Prepared {
    Statement statement;
    MemoryContext context;
    Vector<Partition> partitions = {}; // the PartitionList that its plan is for
    TupleDesc set_type = nullptr;      // describes the relation that a set statement reads
    SPIPlanPtr plan = nullptr;
    size_t bytes = 0;
    int measured_generation = -1;  // says which plan "bytes" includes
    bool depends_on_costs = false; // see choose_access_path
    uint64 rows = 0;               // counts the inputs of all its executions
    uint64 replan_at = 0;
    uint64 last_use = 0;
    int users = 0; // a trigger may call back in while the statement runs
    bool is_replaced = false;

    CachedPlanSource* source() const {
        return static_cast<CachedPlanSource*>(linitial(SPI_plan_get_plan_sources(plan)));
    }
};

class PlanCache {
public:
    PlanCache(const Table& table, std::span<const Key> keys) : table_(table), keys_(keys) {}

    const Table& table() const { return table_; }
    std::span<const Key> keys() const { return keys_; }

    // Returns a statement for these partitions, which may read more columns than were asked for. It
    // lasts until the next call of this function, or for as long as it has users. If it reads a
    // set, "set" is given its columns.
    Prepared& get(const StatementKind& kind, PartitionList partitions, SetRelation& set);

    // Each execution must be noted, as it may have made a new plan.
    void note_execution(Prepared& prepared, size_t rows);

    size_t bytes() const { return bytes_; }

    // Plans live outside this cache's memory context, so they must be freed before it is.
    void free_all();

private:
    Prepared& get_exactly(const StatementKind& kind, PartitionList partitions, SetRelation& set);
    Prepared* find(const StatementKind& kind, PartitionList partitions);
    Prepared* prepare(const StatementKind& kind, SetRelation& set);
    bool make_room_for_copy();
    void make_room();
    void free_at(size_t position);

    MemoryContext context_ = CurrentMemoryContext;
    const Table& table_;
    std::span<const Key> keys_;
    Vector<Prepared*> recent_; // the most recently used first
    size_t bytes_ = 0;
    uint64 uses_ = 0;
    uint64 searches_prepared_ = 0; // counts different kinds
    ColumnSet ever_read_;          // has the columns that any of those reads
};

} // namespace article_upsert
