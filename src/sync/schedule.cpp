// Tarjan's algorithm finds the cycles, and gives them out in the order that is needed. A chain can
// be as long as the input, so nothing here recurses.
#include "sync/schedule.h"

namespace article_upsert {

ScheduledWrites first_unit(ScheduledWrites writes) {
    size_t size = 1;
    while (size < writes.size() && writes[size].continues_unit)
        size++;
    return writes.first(size);
}

Schedule::Schedule(int32 change_count) {
    first_waits_.resize(change_count, no_wait);
    states_.resize(change_count, unvisited);
    is_parked_.resize(change_count, false);
}

void Schedule::add_dependency(int32 change, int32 needed, Dependency kind, int index) {
    Assert(writes_.empty());
    if (change == needed)
        return;
    waits_.push_back({needed, first_waits_[change], kind, static_cast<uint8>(index)});
    first_waits_[change] = waits_.size() - 1;
}

void Schedule::visit(int32 change) {
    Assert(states_[change] == unvisited);
    stack_.push_back(change);
    states_[change] = stack_.size();
    path_.push_back({change, first_waits_[change], stack_.size()});
}

void Schedule::add(int32 change, CycleHandler on_cycle) {
    if (states_[change] == unvisited)
        visit(change);

    while (!path_.empty()) {
        CHECK_FOR_INTERRUPTS();
        if (Visit& current = path_.back(); current.wait != no_wait) {
            const Wait& wait = waits_[std::exchange(current.wait, waits_[current.wait].next)];
            if (int32 state = states_[wait.needed]; state == unvisited)
                visit(wait.needed);
            else if (state != scheduled)
                current.lowest = std::min(current.lowest, state);
            continue;
        }

        Visit done = path_.pop_back();
        if (done.lowest < states_[done.change]) {
            path_.back().lowest = std::min(path_.back().lowest, done.lowest);
            continue;
        }
        add_unit(stack_.elements().subspan(done.lowest - 1), on_cycle);
        stack_.truncate(done.lowest - 1);
    }
    Assert(stack_.empty() && states_[change] == scheduled);
}

void Schedule::add_unit(std::span<const int32> changes, CycleHandler on_cycle) {
    if (changes.size() == 1)
        writes_.push_back({.change = changes.front(),
                           .has_dependencies = first_waits_[changes.front()] != no_wait});
    else if (!order_cycle(changes, true) && !order_cycle(changes, false))
        on_cycle({changes, stuck_.waiting, stuck_.index});

    for (int32 change : changes)
        states_[change] = scheduled;
}

// A walk round a cycle parks the row that it began with, so those that can be parked begin. Where
// cycles overlap, a walk may still lead back to one that cannot. A second try then parks freely.
bool Schedule::order_cycle(std::span<const int32> changes, bool avoids_parking) {
    for (int32 change : changes) {
        states_[change] = in_cycle;
        is_parked_[change] = false;
    }
    int32 first_write = writes_.size();
    bool is_one_statement = false;
    bool has_order = true;

    auto walk_from = [&](int32 start) {
        has_order = has_order && walk(start, avoids_parking, is_one_statement);
    };
    for (int32 change : changes)
        for (int32 wait = first_waits_[change]; wait != no_wait; wait = waits_[wait].next)
            if (waits_[wait].kind == Dependency::parkable)
                walk_from(waits_[wait].needed);
    for (int32 change : changes)
        walk_from(change);
    if (!has_order)
        writes_.truncate(first_write);

    for (int32 i = first_write; i < writes_.size(); i++) {
        writes_[i].continues_unit = i > first_write;
        writes_[i].is_one_statement = is_one_statement;
    }
    return has_order;
}

// Goes depth first along the waits for unique values. A change that leads back to one that is still
// waiting has that one parked. Returns false if it cannot be.
bool Schedule::walk(int32 start, bool avoids_parking, bool& is_one_statement) {
    int32 outer_path = path_.size();
    auto enter = [&](int32 change) {
        if (states_[change] != in_cycle)
            return;
        states_[change] = waiting;
        path_.push_back({change, first_waits_[change], 0});
    };
    for (enter(start); path_.size() > outer_path;) {
        CHECK_FOR_INTERRUPTS();
        if (Visit& current = path_.back(); current.wait != no_wait) {
            const Wait& wait = waits_[std::exchange(current.wait, waits_[current.wait].next)];
            if (wait.kind == Dependency::strict ||
                (wait.kind == Dependency::parkable && avoids_parking))
                enter(wait.needed);
        } else if (!add_in_cycle(path_.pop_back().change, is_one_statement)) {
            path_.truncate(outer_path);
            return false;
        }
    }
    return true;
}

// Returns false if the change needs a value that cannot be had.
bool Schedule::add_in_cycle(int32 change, bool& is_one_statement) {
    Assert(states_[change] == waiting);
    for (int32 number = first_waits_[change]; number != no_wait; number = waits_[number].next) {
        const Wait& wait = waits_[number];
        if (states_[wait.needed] == scheduled)
            continue;
        switch (wait.kind) {
        case Dependency::at_statement_end:
            is_one_statement = true;
            break;
        case Dependency::parkable:
            if (!is_parked_[wait.needed])
                writes_.push_back({.change = wait.needed, .parks = true});
            is_parked_[wait.needed] = true;
            break;
        case Dependency::strict:
            stuck_ = {{}, change, wait.index};
            return false;
        }
    }
    writes_.push_back({.change = change});
    states_[change] = scheduled;
    return true;
}

ScheduledWrites Schedule::finish() {
    first_waits_.release();
    states_.release();
    is_parked_.release();
    waits_.release();
    stack_.release();
    path_.release();
    return writes_.elements();
}

} // namespace article_upsert
