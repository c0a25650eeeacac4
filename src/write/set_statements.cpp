#include "write/set_statements.h"

#include "write/row_statements.h"
#include "write/scan_lookup.h"
#include "write/relations.h"
#include "write/remote_sets.h"

namespace article_upsert {
namespace {

// Calls run for each group of members with the same label, keeping their order.
template <typename LabelOf, typename Run>
void for_each_group(SetMembers members, LabelOf label_of, Run run) {
    std::span<SetMember*> rest = make_array<SetMember*>(members.size());
    std::span<SetMember*> group = make_array<SetMember*>(members.size());
    while (!members.empty()) {
        CHECK_FOR_INTERRUPTS();
        auto label = label_of(*members.front());
        size_t taken = 0;
        size_t others = 0;
        for (SetMember* member : members)
            (label_of(*member) == label ? group[taken++] : rest[others++]) = member;
        run(label, group.first(taken));
        members = rest.first(others);
    }
}

// The keys that a statement compares.
struct Compared {
    KeySet keys;
    PartSet null_parts;

    bool operator==(const Compared&) const = default;
};

ColumnSet written_by_any(SetMembers members) {
    ColumnSet written;
    for (const SetMember* member : members)
        written |= member->decision.written;
    return written;
}

KeySet used_keys(const SetMember& member) {
    return member.keyed().search.used;
}

} // namespace

uint64 SetStatements::run(StatementKind kind, SetMembers members, MemberHandler on_row) {
    kind.for_set = true;
    uint64 processed = 0;
    auto run_one = [&](SetMembers set, Datum routing_values) {
        auto operands = [&](size_t position) {
            const SetMember& member = *set[position];
            return Operands{member.decision.row, member.keyed().search.parts,
                            member.matches != nullptr ? &member.matches->version : nullptr,
                            &member.decision.written, routing_values};
        };
        processed += call_.statements.run_set(kind, set.size(), operands, [&](const Fetched& row) {
            on_row(*set[row.position], row);
        });
    };

    if (!call_.table.can.read_tuplestores)
        for_each_remote_set(bulk_, members, [&](SetMembers set, Datum routing_values) {
            kind.listed_rows = set.size();
            // Citus routes an INSERT by its rows.
            kind.is_routed_by_list = routing_values != 0 && kind.command != Command::insert;
            run_one(set, routing_values);
        });
    else if (!members.empty())
        run_one(members, 0);
    return processed;
}

uint64 SetStatements::run_by_keys(StatementKind kind, SetMembers members,
                                  FunctionRef<KeySet(const SetMember&)> keys_of,
                                  MemberHandler on_row) {
    auto compared = [&](const SetMember& member) {
        KeySet keys = keys_of(member);
        return Compared{keys, null_parts(call_.request, member.keyed().search, keys)};
    };
    uint64 processed = 0;
    for_each_group(members, compared, [&](const Compared& label, SetMembers group) {
        kind.keys = label.keys;
        kind.null_parts = label.null_parts;
        if (kind.command == Command::update)
            kind.written = written_by_any(group);
        processed += run(kind, group, on_row);
    });
    return processed;
}

void SetStatements::lock_skip_locked(SetMembers members, const ColumnSet& read) {
    auto may_try = [&](const SetMember& member) {
        return !used_keys(member).empty() && can_lock_at_once(call_, used_keys(member)) &&
               !bulk_.searches.is_slow(used_keys(member));
    };
    run_by_keys({.command = Command::lock_skip_locked, .read = read}, filter(members, may_try),
                &used_keys, [](SetMember& member, const Fetched& found) {
                    add_match(member.matches, found);
                    member.matches->keys = used_keys(member);
                    member.holds_sole_match = true;
                });
}

void SetStatements::look_up(SetMembers members, const ColumnSet& read) {
    for (SetMember* member : members)
        member->matches = nullptr;
    auto keep_match = [](SetMember& member, const Fetched& found) {
        add_match(member.matches, found);
    };

    if (!call_.table.can.share_snapshots) {
        run_by_keys(
            {.command = Command::look_up, .read = read},
            filter(members, [&](const SetMember& member) { return !used_keys(member).empty(); }),
            &used_keys, keep_match);
        return;
    }

    // A row that is found by its first key mostly matches the others, which then need no lookup.
    in_one_snapshot([&] {
        for (int key = 0; key < std::ssize(call_.request.keys()); key++) {
            auto needs_lookup = [&](const SetMember& member) {
                return member.keyed().search.used.has(key) &&
                       (member.matches == nullptr ||
                        !is_sole_match(call_, member.keyed(), *member.matches));
            };
            auto keys_of = [&](const SetMember& member) {
                const KeySet& keyed = member.keyed().search.used;
                return keyed.first() == key ? keyed : KeySet::of(key);
            };
            SetMembers wanted = filter(members, needs_lookup);
            size_t done = 0;
            auto search = [&](size_t first, size_t count) {
                done = first + count;
                return run_by_keys({.command = Command::look_up_by_first_key, .read = read},
                                   wanted.subspan(first, count), keys_of, keep_match);
            };
            if (!bulk_.searches.search(key, wanted.size(), search))
                look_up_by_scan(bulk_, key, wanted.subspan(done), read);
        }
    });
}

bool SetStatements::carry_out(Write write, SetMembers members, const ColumnSet& read) {
    switch (write) {
    case Write::none:
        return true;
    case Write::insert_row:
        return insert(members, read);
    case Write::update_row:
        return update(members, read);
    case Write::delete_row:
        return delete_rows(members);
    case Write::lock_row:
        return lock_as_seen(members, Command::lock_no_key_update);
    }
    pg_unreachable();
}

bool SetStatements::insert(SetMembers members, const ColumnSet& read) {
    // Returned rows are paired with members by their order, which is wrong if one was left out.
    Vector<std::pair<SetMember*, Row>> returned;
    returned.reserve(read.empty() ? 0 : members.size());
    auto keep_row = [&](SetMember& member, const Fetched& row) {
        returned.emplace_back(&member, row.columns);
    };
    // Leaving out a column that has no default is the same as writing its NULL.
    // A default has to be drawn where the rows are, so another node needs a statement for each
    // shape.
    auto overridden = [&](const SetMember& member) {
        return call_.table.can.execute_locally ? ColumnSet()
                                               : member.decision.written & call_.table.with_default;
    };
    uint64 inserted = 0;
    for_each_group(members, overridden, [&](const ColumnSet& /*unused*/, SetMembers group) {
        StatementKind kind = {
            .command = Command::insert, .written = written_by_any(group), .read = read};
        ColumnSet optional = kind.written & call_.table.with_default;
        for (const SetMember* member : group)
            if (!member->decision.written.includes(optional))
                kind.defaulted |= optional - member->decision.written;
        inserted += run(kind, group, keep_row);
    });
    if (inserted != members.size())
        return false;
    for (auto [member, row] : returned)
        take_returned_row(call_, member->decision, row, read);
    return true;
}

void SetStatements::lock(SetMembers members, Command command) {
    run_by_keys(
        {.command = command, .at_ctid = true}, members,
        [&](const SetMember& member) { return addressing_key(call_, *member.matches); },
        [](SetMember& member, const Fetched& row) { member.locked_version = row.version; });
}

void SetStatements::lock_by_key(SetMembers members, Command command) {
    run_by_keys(
        {.command = command}, members, [](const SetMember& member) { return member.matches->keys; },
        [](SetMember& member, const Fetched& row) { member.locked_version = row.version; });
}

// A row gets its own value back in a column that only others change. A trigger on UPDATE OF that
// column would fire for it, so rows that differ in those go in separate statements.
bool SetStatements::update(SetMembers members, const ColumnSet& read) {
    auto keep_row = [&](SetMember& member, const Fetched& row) {
        take_returned_row(call_, member.decision, row.columns, read);
    };
    auto update_group = [&](SetMembers group) {
        return run_by_keys(
            {.command = Command::update, .read = read}, group,
            [&](const SetMember& member) { return addressing_key(call_, *member.matches); },
            keep_row);
    };
    if (call_.table.update_of.empty())
        return update_group(members) == members.size();

    uint64 updated = 0;
    for_each_group(
        members,
        [&](const SetMember& member) { return member.decision.written & call_.table.update_of; },
        [&](const ColumnSet& /*unused*/, SetMembers group) { updated += update_group(group); });
    return updated == members.size();
}

bool SetStatements::lock_as_seen(SetMembers members, Command command) {
    lock(members, command);
    return std::ranges::all_of(members, [](const SetMember* member) {
        return member->locked_version == member->matches->version;
    });
}

// A parent is always locked before its children, or two saves of it could deadlock.
bool SetStatements::delete_children(SetMembers members) {
    if (!lock_as_seen(members, Command::lock_for_update))
        return false;
    std::span<Row> parents = make_array<Row>(members.size());
    std::ranges::transform(members, parents.begin(),
                           [](const SetMember* member) { return member->matches->row; });
    call_.relations->delete_children(parents);
    if (!bulk_.may_have_other_writes())
        return true;

    // A child's trigger may have written to its parent, as to keep a total.
    SetMembers with_key =
        filter(members, [](const SetMember& member) { return !member.matches->keys.empty(); });
    lock_by_key(with_key, Command::lock_for_update);
    for (SetMember* member : with_key)
        member->matches->version = member->locked_version.value_or(RowVersion());
    return true;
}

bool SetStatements::delete_rows(SetMembers members) {
    if (call_.has_children() && !members.empty() && !delete_children(members))
        return false;
    return run_by_keys(
               {.command = Command::delete_row}, members,
               [&](const SetMember& member) { return addressing_key(call_, *member.matches); },
               [](SetMember& /*unused*/, const Fetched& /*unused*/) {}) == members.size();
}

} // namespace article_upsert
