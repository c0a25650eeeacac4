// Puts a sync's changes in an order in which each comes after those that it depends on.
#pragma once

#include "pg/function_ref.h"
#include "pg/growing_array.h"

namespace article_upsert {

// Why one change has to wait for another, which says what helps if they wait for each other.
enum class Dependency : uint8 {
    // A foreign key or a deferrable constraint. It is enough that both are in one statement.
    at_statement_end,
    // For a unique value, which the other row can give up early by taking the value in "park".
    parkable,
    strict,
};

// One write. The writes of a cycle make up one unit, which stands or falls as a whole. Any other
// write is a unit by itself.
struct ScheduledWrite {
    int32 change;
    bool parks : 1 = false;            // it only moves the row out of the way, for now
    bool continues_unit : 1 = false;   // of the write before
    bool is_one_statement : 1 = false; // its unit needs Dependency::at_statement_end
    bool has_dependencies : 1 = false;
};

using ScheduledWrites = std::span<const ScheduledWrite>;

// The first unit.
ScheduledWrites first_unit(ScheduledWrites writes);

// Changes that wait for each other, and have no order.
struct Cycle {
    std::span<const int32> changes;
    int32 waiting; // is one of them that needs a value in this index, which nothing can park
    int index;
};

class Schedule {
public:
    using CycleHandler = FunctionRef<void(const Cycle&)>;

    // Changes are numbered from 0.
    explicit Schedule(int32 change_count);

    // The index is the number of a key, if the dependency is about a unique value.
    void add_dependency(int32 change, int32 needed, Dependency kind, int index = 0);

    // Schedules the change next, after those that it depends on, unless that has been done. A cycle
    // that has no order is left out, and goes to on_cycle.
    void add(int32 change, CycleHandler on_cycle);

    // Frees all else.
    ScheduledWrites finish();

private:
    static constexpr int32 no_wait = -1;

    // The other values of a change's state are its depth on the stack, from 1.
    enum State : int32 {
        unvisited = 0,
        scheduled = -1,
        in_cycle = -2, // this and the next only while that cycle is put in order
        waiting = -3,
    };

    struct Wait {
        int32 needed;
        int32 next; // of the same change
        Dependency kind;
        uint8 index;
    };

    struct Visit {
        int32 change;
        int32 wait;   // the next to follow
        int32 lowest; // the lowest depth that it is known to depend on
    };

    void visit(int32 change);
    void add_unit(std::span<const int32> changes, CycleHandler on_cycle);
    bool order_cycle(std::span<const int32> changes, bool avoids_parking);
    bool walk(int32 start, bool avoids_parking, bool& is_one_statement);
    bool add_in_cycle(int32 change, bool& is_one_statement);

    GrowingArray<int32> first_waits_; // by change
    GrowingArray<int32> states_;      // by change
    GrowingArray<bool> is_parked_;    // by change
    GrowingArray<Wait> waits_;
    GrowingArray<int32> stack_; // visited, but not yet scheduled
    GrowingArray<Visit> path_;
    GrowingArray<ScheduledWrite> writes_;
    Cycle stuck_ = {}; // says where the last walk has failed
};

} // namespace article_upsert
