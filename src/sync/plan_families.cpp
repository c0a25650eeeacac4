// The parts of a plan that concern families, which are parents with their "children". Some are for
// the sync of the parents, and some for the inner one of the children.
#include "sync/delete_guard.h"
#include "sync/plan.h"
#include "write/failure.h"
#include "pg/errors.h"

namespace article_upsert {
namespace {

constexpr size_t max_compared_parents = 4096;
constexpr size_t max_compared_megabytes = 8;

} // namespace

// A parent that is written anyway has its lists synced then. A dry run writes none, and compares
// them all.
bool SyncPlan::needs_comparing(const Decision& decision) const {
    return decision.action == Action::unchanged ||
           (sync_.options.dry_run &&
            (decision.action == Action::inserted || decision.action == Action::updated));
}

// Finds the unchanged parents whose children differ, so that no other has to be locked.
void SyncPlan::compare_children() {
    if (sync_.syncs_every_list) {
        for (int32 change : parents_)
            kinds_[change] = Write::lock_row;
        return;
    }

    std::span<const int32> rest = parents_.elements();
    Window window(1);
    if (!rest.empty())
        sync_.repeat([&] {
            rest = rest.subspan(compare_first(rest, window));
            sync_.tally.report_stage(rest.data() - parents_.begin(), "comparing children");
            return !rest.empty();
        });
}

bool SyncPlan::has_left_lists_alone() const {
    return std::ranges::any_of(parents_.elements(),
                               [&](int32 change) { return kinds_[change] == Write::none; });
}

// Returns how many of the first parents it has settled, which may be none.
size_t SyncPlan::compare_first(std::span<const int32> parents, Window& window) {
    bool dry_run = sync_.options.dry_run;
    Vector<SetMember*> members;
    while (members.size() < std::min({parents.size(), window.size(), max_compared_parents}) &&
           (members.empty() || MemoryContextMemAllocated(CurrentMemoryContext, false) <
                                   memory_budget(max_compared_megabytes))) {
        SetMember& member = *members.emplace_back(load(parents[members.size()]));
        if (member.decision.write != Write::none)
            add_computed_values(sync_.call, member.keyed().input, member.decision);
    }

    sync_.error_context.set(members.size() == 1 ? members.front()->input->position : 0);
    ErrorData* error =
        catch_error([&] { sync_.call.relations->compare_children(elements(members)); });
    sync_.error_context.clear();
    window.adapt(members.size(), error == nullptr ? members.size() : 0);
    if (error != nullptr && members.size() > 1)
        return 0;
    if (error != nullptr && dry_run && !can_reject(classify_failure(sync_.call, *error)))
        ReThrowError(error);

    // A real run does not reject here, since the list may succeed once other rows have been
    // written.
    for (size_t i = 0; i < members.size(); i++) {
        const SetMember& member = *members[i];
        if (!dry_run && (error != nullptr || member.decision.changed_lists != 0))
            kinds_[parents[i]] = Write::lock_row;
        else if (error != nullptr)
            report_.add(member.input->position, Decision::rejection(error, member.matches));
        else if (member.decision.changed_lists != 0)
            report_.add(member.input->position, member.decision);
    }
    return members.size();
}

int32 SyncPlan::scope_of(int32 change) {
    return sync_.call.scopes->find(change < input_count() ? input_of(change).keyed.input.row
                                                          : row_of(change)->row);
}

void SyncPlan::check_deletes_in_each_scope() {
    const ScopeList& scopes = *sync_.call.scopes;
    const DeleteLimit& limit = sync_.options.max_deletes;
    if (deletes_ == 0 || (limit.count && limit.count->allows(deletes_)))
        return;

    std::span<DeleteCounts> counts = make_array<DeleteCounts>(scopes.size());
    for (int bucket = 0; bucket < stored_.buckets().count(); bucket++)
        sync_.for_each_record(stored_.buckets()[bucket], [&](std::span<char> record) {
            Row row = stored_.unpack(record).row;
            counts[scopes.find(row)].rows_in_scope += !sync_.request.soft_delete.is_marked(row);
        });
    sync_.for_each_number(static_cast<int32>(kinds_.size()) - input_count(), "deciding",
                          [&](int32 i) {
                              if (kinds_[input_count() + i] != Write::none)
                                  counts[scope_of(input_count() + i)].deletes++;
                          });
    for (const DeleteCounts& count : counts)
        check_deletes(sync_, count);
}

// The lists must come out as if they were synced one after another. A later one would not have
// given the value up yet, so this fails, and the outer call goes on with fewer parents.
void SyncPlan::check_hand_over(int32 taker, int32 giver) {
    const ScopeList* scopes = sync_.call.scopes;
    if (scopes != nullptr && scopes->size() > 1 && scope_of(giver) > scope_of(taker))
        ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
                errmsg("child in table \"%s\" needs a value that another parent's child has",
                       sync_.table.name));
}

} // namespace article_upsert
