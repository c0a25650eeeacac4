#include "sync/dependencies.h"

#include "rules/scope_keys.h"

namespace article_upsert {

DependencyFinder::DependencyFinder(SyncState& sync) : sync_(sync) {
    size_t count = sync.keys.unique.size() + sync.table.self_references.size();
    constraints_.reserve(count);
    for (int number : sync.keys.unique)
        constraints_.push_back({&sync.key(number), nullptr, KeySort(sync.key(number), count)});
    for (const SelfReference& reference : sync.table.self_references)
        constraints_.push_back(
            {&reference.referenced, &reference, KeySort(reference.referenced, count)});
}

void DependencyFinder::note(int32 change, const InputRow& input, const Decision& decision) {
    noted_.truncate(complete_);
    // Deletes go first and inserts last, unless a foreign key moves them among the others.
    bool has_fixed_place =
        decision.write != Write::update_row && sync_.table.self_references.empty();
    if (has_fixed_place && (sync_.call.scopes == nullptr || sync_.call.scopes->size() == 1))
        return;

    const Request& request = sync_.request;
    Evaluator& evaluator = sync_.call.evaluator;
    for (ValueUses& constraint : constraints_) {
        // A value that includes the scope cannot pass from one scope to another.
        if (has_fixed_place && compares_scope(*constraint.unique, sync_.key(sync_.keys.scope)))
            continue;
        auto note_before = [&](const Key& key, Use use) {
            Row parts = make_null_row(key.end_part());
            if (decision.match != nullptr &&
                entry_of_row(request, evaluator, key, decision.match->row, parts))
                noted_.push_back({&constraint.sort, parts, change * use_count + use});
        };
        auto note_after = [&](const Key& key, Use use) {
            Row parts = make_null_row(key.end_part());
            if (decision.write == Write::insert_row
                    ? entry_of_new_row(request, evaluator, input, key, parts)
                    : decision.write == Write::update_row &&
                          entry_of_row(request, evaluator, key, decision.row, parts))
                noted_.push_back({&constraint.sort, parts, change * use_count + use});
        };
        auto changes = [&](const Key& key) {
            return decision.write != Write::update_row || decision.written.overlaps(key.reach);
        };

        const SelfReference* reference = constraint.reference;
        if (changes(*constraint.unique)) {
            bool fires_action = reference != nullptr && (decision.write == Write::delete_row
                                                             ? reference->has_delete_action
                                                             : reference->has_update_action);
            note_before(*constraint.unique, fires_action ? withdraws : gives_up);
            note_after(*constraint.unique, takes);
        }
        // Even a child that keeps its parent goes first, as the parent's change may cascade to it.
        if (reference != nullptr)
            note_before(reference->referring, referred_before);
        if (reference != nullptr && changes(reference->referring))
            note_after(reference->referring, refers_after);
    }
    complete_ = noted_.size();
}

void DependencyFinder::flush() {
    for (const Entry& entry : noted_.elements().first(std::exchange(complete_, 0)))
        entry.sort->add(entry.parts, entry.tag);
}

void DependencyFinder::finish(Schedule& schedule, HandOverHandler on_hand_over) {
    for (ValueUses& constraint : constraints_)
        constraint.sort.for_each_group([&](Row /*unused*/, std::span<const int32> tags) {
            if (constraint.reference == nullptr)
                add_for_unique_value(schedule, tags, *constraint.unique, on_hand_over);
            else
                add_for_referenced_value(schedule, tags);
        });
}

Dependency DependencyFinder::kind_of(const Key& index) const {
    if (!index.stops_races)
        return Dependency::at_statement_end;
    return index.reach.overlaps(sync_.park.columns) ? Dependency::parkable : Dependency::strict;
}

std::optional<int32> DependencyFinder::change_that(Use use, std::span<const int32> tags) {
    for (int32 tag : tags)
        if (tag % use_count == use)
            return tag / use_count;
    return std::nullopt;
}

void DependencyFinder::add_for_unique_value(Schedule& schedule, std::span<const int32> tags,
                                            const Key& index, HandOverHandler on_hand_over) const {
    auto number = static_cast<int>(&index - &sync_.key(0));
    if (std::optional<int32> giver = change_that(gives_up, tags))
        for (int32 tag : tags)
            if (tag % use_count == takes) {
                on_hand_over(tag / use_count, *giver);
                schedule.add_dependency(tag / use_count, *giver, kind_of(index), number);
            }
}

void DependencyFinder::add_for_referenced_value(Schedule& schedule, std::span<const int32> tags) {
    std::optional<int32> old_parent = change_that(gives_up, tags);
    std::optional<int32> new_parent = change_that(takes, tags);
    auto add = [&](std::optional<int32> change, std::optional<int32> needed) {
        if (change && needed)
            schedule.add_dependency(*change, *needed, Dependency::at_statement_end);
    };

    // Children that do not change pass from the one to the other, if both are written together.
    // An action would not let them, and would also hit the children that the new parent gets.
    add(old_parent, new_parent);
    if (!old_parent)
        old_parent = change_that(withdraws, tags);
    for (int32 tag : tags) {
        int32 change = tag / use_count;
        if (tag % use_count == refers_after && new_parent)
            add(change, new_parent);
        // If a child is to refer to a parent that is to go, it is the delete that should fail.
        else if (tag % use_count == refers_after || tag % use_count == referred_before)
            add(old_parent, change);
    }
}

} // namespace article_upsert
