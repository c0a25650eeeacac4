// The statements that take a set of inputs at once.
#pragma once

#include "write/bulk_call.h"

namespace article_upsert {

// An input with the rows that it matches and its decision, during one attempt to write it.
struct SetMember {
    const Input* input = nullptr;
    Match* matches = nullptr;
    Row planned_row = {}; // the decision's row, before a write returned another
    std::optional<RowVersion> locked_version = std::nullopt;
    bool holds_sole_match = false; // its match is locked, and was the only one after that
    bool keeps_order = false;      // its update has to be made singly, in input order
    Decision decision = {};

    const KeyedRow& keyed() const { return input->keyed; }
};

using SetMembers = std::span<SetMember* const>;

template <typename Test>
SetMembers filter(SetMembers members, Test test) {
    Vector<SetMember*> chosen;
    chosen.reserve(members.size());
    for (SetMember* member : members)
        if (test(*member))
            chosen.push_back(member);
    return elements(chosen);
}

// The members must come in the order of KeyFunctions::sort.
class SetStatements {
public:
    explicit SetStatements(BulkCall& bulk) : bulk_(bulk), call_(bulk.call) {}

    // Finds and locks the row of each member whose keys all match one, unless that means waiting.
    void lock_skip_locked(SetMembers members, const ColumnSet& read);

    // Replaces the matches of each member, reading these columns.
    void look_up(SetMembers members, const ColumnSet& read);

    // Locks each matched row. It is as it was seen if locked_version is then its version.
    void lock(SetMembers members, Command command = Command::lock_no_key_update);

    // The same, but a row that has changed since it was seen is found by its keys and locked too.
    void lock_by_key(SetMembers members, Command command);

    // Locks as "lock" does, and returns whether every row is still as it was seen.
    bool lock_as_seen(SetMembers members, Command command);

    // Carries out the decisions of members that all have this kind of write, and reads back these
    // columns. Returns false if a row was left out, because it was no longer as it was seen or
    // because of a trigger or policy. A row that has no usable ctid must be locked already.
    bool carry_out(Write write, SetMembers members, const ColumnSet& read);

private:
    using MemberHandler = FunctionRef<void(SetMember&, const Fetched&)>;

    bool insert(SetMembers members, const ColumnSet& read);
    bool update(SetMembers members, const ColumnSet& read);
    bool delete_children(SetMembers members);
    bool delete_rows(SetMembers members);
    uint64 run(StatementKind kind, SetMembers members, MemberHandler on_row);
    uint64 run_by_keys(StatementKind kind, SetMembers members,
                       FunctionRef<KeySet(const SetMember&)> keys_of, MemberHandler on_row);

    BulkCall& bulk_;
    Call& call_;
};

} // namespace article_upsert
