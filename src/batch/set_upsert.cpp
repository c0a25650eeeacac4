// Inserts come before row locks, and both go in key order. Two batches that share rows then meet
// them in the same order, and one of them simply waits.
//
// Deletes come last. So a write that needs a unique value which a delete gives up always fails
// here, and a smaller set then shows whether it would have failed in its turn.
#include "batch/set_upsert.h"

#include "batch/independence.h"
#include "write/row_statements.h"
#include "write/failure.h"
#include "write/relations.h"

namespace article_upsert {
namespace {

// Merged documents can be far larger than the input that patches them.
constexpr size_t max_planned_megabytes = 32;

class SetUpsert {
public:
    SetUpsert(BulkCall& batch, std::span<const BatchRow> rows, SetHistory& history)
        : batch_(batch), call_(batch.call), statements_(batch), history_(history),
          members_(make_array<SetMember>(rows.size())) {
        ColumnSet given;
        Vector<KeyFunctions::Sortable> order;
        order.reserve(rows.size());
        for (size_t i = 0; i < rows.size(); i++) {
            Assert(!rows[i].fails_call);
            members_[i].input = &rows[i];
            members_[i].decision.error = rows[i].fault;
            if (rows[i].fault == nullptr) {
                given |= *rows[i].keyed.input.given;
                order.push_back(batch.functions.sortable(rows[i].keyed, i));
            }
        }
        read_ = call_.needed_for(given);

        batch.functions.sort(elements(order));
        sorted_.reserve(order.size());
        for (const KeyFunctions::Sortable& entry : order)
            sorted_.push_back(&members_[entry.number]);
    }

    std::span<const SetMember> run() {
        // Rows that stay as they are then take one statement, not two. The order of waits suffers,
        // but only a batch that already holds an earlier set's locks gets here.
        if (history_.expects_few_writes && call_.options.lock_unchanged)
            statements_.lock_skip_locked(elements(sorted_), read_);
        statements_.look_up(where([](const SetMember& member) { return !member.holds_sole_match; }),
                            read_);
        members_ = members_.first(plan());
        if (!insert())
            return {};

        bool is_contended = std::exchange(history_.met_other_writer, true);
        bool locks_first =
            is_contended || !call_.table.can.address_by_ctid || !updates_lock_enough();
        if (locks_first && !lock_matches(is_contended))
            return {};

        if (!update()) {
            // Nobody else can have changed a row that we have locked.
            history_.met_meddling_trigger = locks_first;
            return {};
        }
        history_.met_meddling_trigger = !is_stored_as_planned() || !write_children() ||
                                        !write(Write::delete_row, with_write(Write::delete_row));
        return history_.met_meddling_trigger ? std::span<const SetMember>() : members_;
    }

private:
    // The planned members that pass the test, in key order.
    template <typename Test>
    SetMembers where(Test test) {
        return filter(elements(sorted_), [&](const SetMember& member) {
            return &member < std::to_address(members_.end()) && test(member);
        });
    }

    SetMembers with_write(Write write) {
        if (!planned_writes_.has(static_cast<int>(write)))
            return {};
        return where([&](const SetMember& member) { return member.decision.write == write; });
    }

    // Decides each member in input order, and returns how many are independent.
    size_t plan() {
        Independence independence(call_, batch_.functions, members_.size());
        size_t byte_limit = MemoryContextMemAllocated(CurrentMemoryContext, false) +
                            memory_budget(max_planned_megabytes);

        auto plan_member = [&](size_t i) {
            return (i != 1 || !needs_own_set(members_[0])) &&
                   MemoryContextMemAllocated(CurrentMemoryContext, false) <= byte_limit &&
                   plan_if_independent(members_[i], independence);
        };
        auto reject = [&](size_t i, ErrorData* error) {
            if (!can_reject(classify_failure(call_, *error)))
                ReThrowError(error);
            members_[i].decision = Decision::rejection(error, members_[i].matches);
        };
        size_t count = visit_catching_errors(batch_.watch, members_.size(), plan_member, reject);
        batch_.error_context.clear();
        Assert(count > 0);
        return count;
    }

    bool plan_if_independent(SetMember& member, Independence& independence) {
        if (member.input->fault != nullptr)
            return true;
        batch_.error_context.set(member.input->position);
        if (!independence.admit(member.keyed(), member.matches))
            return false;

        // When a set is planned again, its inserts have been made.
        if (member.decision.write != Write::insert_row) {
            member.decision = decide(call_, member.keyed(), member.matches);
            member.planned_row = member.decision.row;
        }
        if (&member != members_.data() && needs_own_set(member))
            return false;

        KeySet unforeseen = independence.note_write(member.keyed(), member.decision);
        // Such an update could collide with another of the set, or make room for it.
        member.keeps_order = member.decision.write == Write::update_row &&
                             (!unforeseen.empty() ||
                              member.decision.written.overlaps(call_.request.otherwise_unique));
        planned_writes_.add(static_cast<int>(member.decision.write));
        return true;
    }

    // The write sets off code that cannot be watched, and that may come back to this table.
    bool needs_own_set(const SetMember& member) const {
        switch (member.decision.write) {
        case Write::update_row:
            return member.decision.written.overlaps(call_.table.cascading);
        case Write::delete_row:
            return call_.table.has_order_sensitive_deletes;
        case Write::none:
        case Write::insert_row:
        case Write::lock_row:
            return false;
        }
        pg_unreachable();
    }

    bool insert() {
        SetMembers inserts = with_write(Write::insert_row);
        // The last attempt met a unique violation. If a racing transaction caused that, its row has
        // turned up in this lookup, and one insert fewer is planned. If not, it would happen again.
        if (std::exchange(history_.planned_inserts, inserts.size()) <= inserts.size() &&
            history_.collided)
            return false;
        history_.collided = false;

        history_.met_meddling_trigger = !write(Write::insert_row, inserts);
        return !history_.met_meddling_trigger && !batch_.watch.order_matters();
    }

    bool needs_lock(const SetMember& member) const {
        const Decision& decision = member.decision;
        return decision.match != nullptr && decision.action != Action::rejected &&
               (decision.write != Write::none || call_.options.lock_unchanged);
    }

    // Returns whether no second row can come to match, as none can under the table lock.
    bool stays_alone(const SetMember& member) const {
        return !call_.can_race || is_sole_match(call_, member.keyed(), *member.matches);
    }

    // An UPDATE itself locks each row and checks its version. That is all that is needed, if one
    // statement writes every row that is to be locked.
    bool updates_lock_enough() const {
        auto is_covered = [&](const SetMember& member) {
            return !needs_lock(member) || member.holds_sole_match ||
                   (member.decision.write == Write::update_row && !member.keeps_order &&
                    stays_alone(member));
        };
        return call_.table.update_of.empty() &&
               std::all_of(members_.begin(), members_.end(), is_covered);
    }

    // Locks the matched rows, and plans again for those that other transactions have changed since
    // the lookup. False if the new plan does not fit the inserts that are already made, or if
    // another transaction holds one of those rows.
    bool lock_matches(bool is_contended) {
        for (int round = 0; round < limits::lock_rounds; round++) {
            SetMembers pending = where([&](const SetMember& member) {
                return needs_lock(member) && !member.holds_sole_match;
            });
            if (round == 0)
                lock_in_key_order(pending, is_contended);
            else if (!lock_without_waiting(pending))
                return false;

            bool is_done = true;
            for (SetMember* member : pending) {
                member->holds_sole_match =
                    member->locked_version == member->matches->version && stays_alone(*member);
                is_done &= member->holds_sole_match;
            }
            if (is_done)
                return true;
            if (!look_again())
                return false;
        }
        return false;
    }

    // A ctid is the quicker way to a row, but misses one that has been updated since the lookup.
    void lock_in_key_order(SetMembers members, bool is_contended) {
        if (is_contended && call_.table.can.address_by_ctid && are_matched_alike(members))
            statements_.lock_by_key(members, Command::lock_no_key_update);
        else
            statements_.lock(members);
    }

    // Rows that are found by different keys take a statement each, which loses their order. And a
    // key that no index narrows would mean a scan for each row.
    bool are_matched_alike(SetMembers members) const {
        return std::all_of(members.begin(), members.end(), [&](const SetMember* member) {
            const KeySet& keys = member->matches->keys;
            return keys == members.front()->matches->keys && !batch_.searches.is_slow(keys) &&
                   null_parts(call_.request, member->keyed().search, keys).empty();
        });
    }

    // We hold rows that come after these in key order. A batch that holds one of these may be
    // waiting for one of those, so to wait for it would be a deadlock.
    bool lock_without_waiting(SetMembers members) {
        return statements_.lock_as_seen(members, Command::lock_skip_locked);
    }

    bool look_again() {
        SetMembers doubtful = where([](const SetMember& member) {
            // Any other member without a match must not find the rows inserted since.
            return (member.matches != nullptr || member.decision.action == Action::unmatched) &&
                   !member.holds_sole_match;
        });
        std::span<const Match*> earlier = make_array<const Match*>(doubtful.size());
        for (size_t i = 0; i < doubtful.size(); i++)
            earlier[i] = needs_lock(*doubtful[i]) ? doubtful[i]->matches : nullptr;
        statements_.look_up(doubtful, read_);

        for (size_t i = 0; i < doubtful.size(); i++) {
            SetMember& member = *doubtful[i];
            // The row may have left the scope while we waited. Only a rollback gives its lock up.
            if (call_.scope != nullptr && earlier[i] != nullptr &&
                (member.matches == nullptr || member.matches->keys != earlier[i]->keys))
                return false;
            if (member.matches == nullptr || member.matches->next != nullptr)
                continue;
            member.holds_sole_match = member.locked_version == member.matches->version;
            if (earlier[i] != nullptr && !member.holds_sole_match)
                check_missed_lock(call_, earlier[i]->version == member.matches->version);
        }

        return plan() == members_.size() &&
               std::none_of(doubtful.begin(), doubtful.end(), [](const SetMember* member) {
                   return member->decision.write == Write::insert_row;
               });
    }

    // Returns false if a row was left as it was.
    bool update() {
        ColumnSet read = read_back(Write::update_row);
        for (SetMember& member : members_) {
            if (member.decision.write != Write::update_row || !member.keeps_order)
                continue;
            Assert(member.holds_sole_match);
            carry_out(call_, member.keyed(), member.decision, read);
            if (member.decision.action == Action::skipped)
                return false;
        }
        return write(Write::update_row,
                     filter(with_write(Write::update_row),
                            [](const SetMember& member) { return !member.keeps_order; }));
    }

    // The parents go in input order, which tells who may take a value that another gives up.
    bool write_children() {
        if (!call_.has_children() || batch_.watch.order_matters())
            return true;
        std::span<SetMember*> parents = make_array<SetMember*>(members_.size());
        std::ranges::transform(members_, parents.begin(),
                               [](SetMember& member) { return &member; });
        return call_.relations->write_children(batch_, parents);
    }

    bool write(Write kind, SetMembers members) {
        return statements_.carry_out(kind, members, read_back(kind));
    }

    // The results need some columns, and is_stored_as_planned needs others.
    ColumnSet read_back(Write kind) const {
        ColumnSet read = read_after(call_, kind);
        return call_.table.rewrites_rows ? read | unique_columns() : read;
    }

    ColumnSet unique_columns() const {
        return call_.request.identifying | call_.request.otherwise_unique;
    }

    // The rows were found independent by the values that the plan gave them. If a BEFORE trigger
    // has stored others, a later row might have matched or met this one.
    bool is_stored_as_planned() const {
        if (!call_.table.rewrites_rows)
            return true;
        ColumnSet unique = unique_columns() - call_.table.generated;
        return std::all_of(members_.begin(), members_.end(), [&](const SetMember& member) {
            CHECK_FOR_INTERRUPTS();
            return (member.decision.write != Write::insert_row || has_planned_keys(member)) &&
                   (member.decision.write != Write::update_row ||
                    has_planned_values(member, unique));
        });
    }

    bool has_planned_keys(const SetMember& member) const {
        const Request& request = call_.request;
        const SearchKeys& search = member.keyed().search;
        Row row = member.decision.row;
        for (int number = 0; number < std::ssize(request.keys()); number++) {
            const Key& key = request.keys()[number];
            if (!search.unknown.has(number) && can_be_found(request, call_.evaluator, key, row) &&
                !(search.used.has(number) &&
                  has_searched_values(request, call_.evaluator, search, key, row)))
                return false;
        }
        return true;
    }

    bool has_planned_values(const SetMember& member, const ColumnSet& columns) const {
        for (int column : columns)
            if (!call_.table.columns[column].storage.same_image(member.planned_row[column],
                                                                member.decision.row[column]))
                return false;
        return true;
    }

    BulkCall& batch_;
    Call& call_;
    SetStatements statements_;
    SetHistory& history_;
    std::span<SetMember> members_; // in input order
    Vector<SetMember*> sorted_;    // those with a usable input
    ColumnSet read_;
    BitSet<4>
        planned_writes_; // which kinds of Write there may be, to spare passes over the members
};

} // namespace

std::span<const SetMember> upsert_set(BulkCall& batch, std::span<const BatchRow> rows,
                                      SetHistory& history) {
    return SetUpsert(batch, rows, history).run();
}

} // namespace article_upsert
