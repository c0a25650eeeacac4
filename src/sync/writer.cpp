#include "sync/writer.h"

#include "catalog/names.h"
#include "pg/errors.h"
#include "write/row_statements.h"
#include "write/failure.h"
#include "write/hints.h"
#include "sync/result_check.h"

namespace article_upsert {
namespace {

constexpr size_t max_set_rows = 4096;
constexpr size_t max_set_bytes = size_t{8} * 1024 * 1024;

bool has_key(const SetMember& member) {
    return !member.matches->keys.empty();
}

// A policy can bar the use of a key's index, so that each search by that key is a scan.
bool tries_ctid_first(const Call& call) {
    return call.has_row_security && call.table.can.address_by_ctid;
}

// Whether the BEFORE triggers have left the row where its input's keys find it.
bool has_planned_keys(SyncState& sync, const SetMember& member) {
    Row stored = member.decision.row;
    if (member.decision.write == Write::update_row) {
        for (int column :
             (sync.request.identifying | sync.keys.scope_columns) - sync.table.generated)
            if (!sync.table.columns[column].storage.same_image(stored[column],
                                                               member.planned_row[column]))
                return false;
        return true;
    }

    if (!can_read_inserted_rows(sync.call) || !sync.scope.holds(stored))
        return false;
    const SearchKeys& search = member.keyed().search;
    if (search.used.empty())
        return true;
    for (int key : search.used)
        if (can_be_found(sync.request, sync.call.evaluator, sync.key(key), stored) &&
            has_searched_values(sync.request, sync.call.evaluator, search, sync.key(key), stored))
            return true;
    return false;
}

[[noreturn]] void report_cascade(const Table& table) {
    ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
            errmsg("delete would cascade to rows of table \"%s\" that are to stay", table.name),
            errhint("Keep the row in the input, or give the rows that refer to it another parent."),
            error_table(table));
}

void hint_at_taken_spare_value() {
    if (geterrcode() == ERRCODE_UNIQUE_VIOLATION)
        errhint("Only one row at a time can hold the value in \"park\", and swaps that share a row "
                "may need more. Park null, or make the constraint DEFERRABLE.");
}

} // namespace

// Loads the first writes, as far as one statement can make them.
SetMembers Writer::load_set(ScheduledWrites writes) {
    // One UPDATE takes its rows in our order, and so can follow a chain, unless they are regrouped.
    const Table& table = sync_.table;
    Write kind = plan_.write_of(writes.front().change);
    bool keeps_order =
        kind != Write::update_row ||
        (table.can.read_tuplestores && !table.is_partitioned && table.update_of.empty());

    Vector<SetMember*> members;
    for (size_t i = 0; i < std::min(writes.size(), max_set_rows); i++) {
        CHECK_FOR_INTERRUPTS();
        bool begins_cycle = i + 1 < writes.size() && writes[i + 1].continues_unit;
        if (i > 0 && (plan_.write_of(writes[i].change) != kind || begins_cycle ||
                      (writes[i].has_dependencies && !keeps_order) ||
                      MemoryContextMemAllocated(CurrentMemoryContext, false) > max_set_bytes))
            break;
        members.push_back(plan_.load(writes[i].change));
    }
    return elements(members);
}

std::optional<RowVersion> Writer::lock_rows() {
    std::optional<RowVersion> changed;
    ScheduledWrites writes = plan_.writes();
    auto lock_some = [&] {
        while (!writes.empty() && plan_.write_of(writes.front().change) == Write::insert_row)
            writes = writes.subspan(1);
        if (writes.empty())
            return false;

        SetMembers members = load_set(writes);
        writes = writes.subspan(members.size());
        Command lock = members.front()->decision.write == Write::delete_row
                           ? Command::lock_for_update
                           : Command::lock_no_key_update;
        statements_.lock(filter(members,
                                [&](const SetMember& member) {
                                    return !has_key(member) || tries_ctid_first(call_);
                                }),
                         lock);
        statements_.lock_by_key(filter(members,
                                       [](const SetMember& member) {
                                           return has_key(member) &&
                                                  member.locked_version != member.matches->version;
                                       }),
                                lock);
        for (const SetMember* member : members)
            if (!changed && member->locked_version != member->matches->version)
                changed = member->matches->version;
        return true;
    };
    sync_.repeat(lock_some);
    has_locked_ = true;
    return changed;
}

bool Writer::write(ScheduledWrites writes) {
    bool is_written = true;
    auto write_some = [&] {
        size_t count = first_unit(writes).size();
        if (count > 1) {
            is_written = write_unit(writes.first(count));
        } else {
            SetMembers members = load_set(writes);
            count = members.size();
            is_written = write_set(members);
        }
        writes = writes.subspan(count);
        sync_.tally.report_stage(writes.data() - plan_.writes().data(), "writing");
        return is_written && !writes.empty();
    };
    if (!writes.empty())
        refuse_cascades([&] { sync_.repeat(write_some); });
    return is_written;
}

void Writer::write_singly(ScheduledWrites unit) {
    Assert(has_locked_);
    refuse_cascades([&] { write_unit(unit); });
}

// Children are deleted or moved before their parent is. So any row that a cascade finds was to
// stay: it is in the input, or outside the scope, or hidden. It may follow its parent only if the
// input does not say who that is.
void Writer::refuse_cascades(FunctionRef<void()> body) {
    if (sync_.table.referenced.empty())
        return body();

    // A chain of rejected deletes would take quadratic time if each cascade ran to its end.
    OtherWrites before = sync_.watch.other_writes;
    sync_.watch.stopping_cascades([&] { report_cascade(sync_.table); }, body);
    const OtherWrites& after = sync_.watch.other_writes;

    bool deletes = after.cascaded_deletes != before.cascaded_deletes;
    if (deletes || (after.cascaded_updates != before.cascaded_updates && plan_.gives_references()))
        deletes ? report_cascade(sync_.table) : report_changed_by_foreign_key(sync_.table);
}

void Writer::report(const SetMember& member) {
    bool stays = member.decision.write != Write::none && !member.keyed().input.deletes;
    if (stays && sync_.table.rewrites_rows && plan_.deletes_rows() && !may_have_changed_key_)
        may_have_changed_key_ = !has_planned_keys(sync_, member);
    if (member.decision.write == Write::insert_row && member.keyed().search.used.empty() &&
        can_read_inserted_rows(call_))
        plan_.generated_keys().add(member.input->position, member.decision.row);
    report_.add(member.input->position, member.decision);
}

bool Writer::write_set(SetMembers members) {
    Write kind = members.front()->decision.write;
    if (!statements_.carry_out(kind, members, read_after(call_, kind)) ||
        (call_.has_children() && !call_.relations->write_children(sync_, members)))
        return false;
    for (const SetMember* member : members) {
        CHECK_FOR_INTERRUPTS();
        report(*member);
    }
    return true;
}

bool Writer::write_unit(ScheduledWrites unit) {
    // In one statement the cascades come last, and so must the children.
    bool is_one_statement = unit.front().is_one_statement && sync_.table.can.execute_locally;
    bool keeps_members = is_one_statement && call_.has_children();
    MemoryContext context = CurrentMemoryContext;
    Vector<SetMember*> kept;

    bool is_written = true;
    auto write_next = [&] {
        ScheduledWrite write = unit.front();
        unit = unit.subspan(1);
        if (write.parks)
            return (is_written = park(write.change)) && !unit.empty();

        SetMember* member = in_context(keeps_members ? context : CurrentMemoryContext, [&] {
            std::optional<ParkedRow> row = parked_.take(write.change);
            return row ? unpark(write.change, *row) : write_row(write.change);
        });
        is_written = member != nullptr;
        if (is_written)
            keeps_members ? kept.push_back(member) : finish(*member);
        return is_written && !unit.empty();
    };
    if (is_one_statement)
        call_.statements.as_one_statement([&] { sync_.repeat(write_next); });
    else
        sync_.repeat(write_next);

    for (size_t i = 0; is_written && i < kept.size(); i++)
        finish(*kept[i]);
    sync_.error_context.clear();
    return is_written;
}

void Writer::finish(SetMember& member) {
    sync_.error_context.set(member.keyed().input.deletes ? 0 : member.input->position);
    write_children(sync_, *member.input, member.decision);
    report(member);
}

// Returns the row as it now stands, or NULL. Without an address it is found only if it is
// unchanged.
Match* Writer::lock_again(const SearchKeys& address, const RowVersion& seen) {
    Match* now = nullptr;
    auto lock = [&](bool at_ctid) {
        call_.statements.run({.command = Command::lock_no_key_update,
                              .keys = address.used,
                              .null_parts = null_parts(sync_.request, address, address.used),
                              .read = plan_.stored().columns(),
                              .at_ctid = at_ctid},
                             {.key_parts = address.parts, .version = &seen},
                             [&](const Fetched& row) { add_match(now, row); });
    };
    if (address.used.empty() || tries_ctid_first(call_))
        lock(true);
    if (now == nullptr && !address.used.empty())
        lock(false);
    return now;
}

// Locks the change's row, if it has one, and decides for the row as it then is. NULL if that shows
// a race. Once all rows are locked, only a trigger or a cascade of our own can have changed it.
SetMember* Writer::lock_row(int32 change, bool& has_gone) {
    SetMember* member = plan_.load(change);
    sync_.error_context.set(member->keyed().input.deletes ? 0 : member->input->position);
    if (member->matches == nullptr)
        return member;

    const RowVersion& seen = member->matches->version;
    Match* now = lock_again(member->keyed().search, seen);
    if (now != nullptr && now->version.tableoid == seen.tableoid &&
        now->version.ctid_number() == seen.ctid_number())
        return member;
    if (!has_locked_)
        return nullptr;
    if (now != nullptr && sync_.scope.holds_like(now->row, member->matches->row)) {
        SetMember* again = plan_.load(change, now);
        if (again->decision.action != Action::unchanged)
            return again;
        // Our own cascade has already done what the input asks for, which is still a change.
        member->decision.write = Write::none;
        member->decision.row = now->row;
        return member;
    }

    has_gone = now == nullptr && has_key(*member) && member->decision.write == Write::delete_row;
    if (!has_gone)
        report_taken_row();
    return member;
}

void Writer::report_taken_row() const {
    if (sync_.watch.other_writes.by_foreign_keys())
        report_changed_by_foreign_key(sync_.table);
    report_lost_row();
}

// Returns NULL after a lost race.
SetMember* Writer::write_row(int32 change) {
    bool has_gone = false;
    SetMember* member = lock_row(change, has_gone);
    if (member == nullptr)
        return nullptr;

    Decision& decision = member->decision;
    if (!has_gone)
        with_write_hints(call_, decision, false, [&] {
            carry_out(call_, member->keyed(), decision, read_after(call_, decision.write));
        });
    return member;
}

bool Writer::park(int32 change) {
    // An earlier attempt at this unit may have parked the row, and been rolled back.
    parked_.take(change);
    bool has_gone = false;
    SetMember* member = lock_row(change, has_gone);
    if (member == nullptr)
        return false;
    if (member->matches == nullptr || member->decision.write != Write::update_row)
        return true;

    ColumnSet columns;
    for (int number : sync_.keys.unique)
        if (const Key& key = sync_.key(number);
            key.stops_races && key.reach.overlaps(member->decision.written))
            columns |= key.reach & sync_.park.columns;
    if (columns.empty())
        return true;

    Decision parking = {Action::updated, Write::update_row, copy_row(member->matches->row),
                        member->matches};
    parking.written = columns;
    for (int column : columns)
        parking.row[column] = sync_.park.row[column];
    std::optional<RowVersion> version;
    auto write = [&] {
        carry_out(call_, member->keyed(), parking, plan_.stored().columns(), &version);
    };
    with_error_context([] { hint_at_taken_spare_value(); }, write);
    if (version)
        parked_.add(change, {*member->matches, {{}, *version, parking.row, nullptr}, columns});
    return true;
}

SetMember* Writer::unpark(int32 change, const ParkedRow& row) {
    SetMember* member = plan_.load(change, &row.before);
    sync_.error_context.set(member->keyed().input.deletes ? 0 : member->input->position);
    KeyedRow keyed = {member->keyed().input, plan_.address_of(row.now.row)};
    // A trigger may have written to the row since it was parked.
    const Match* locked =
        sync_.watch.other_writes.any() ? lock_again(keyed.search, row.now.version) : &row.now;
    if (locked == nullptr)
        report_taken_row();
    Match now = *locked;
    now.keys = keyed.search.used;

    Decision write = member->decision;
    write.match = &now;
    write.written |= row.columns;
    carry_out(call_, keyed, write, read_after(call_, write.write));
    if (write.action == Action::skipped)
        ereport(
            ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
            errmsg("rows of table \"%s\" cannot exchange their unique values", sync_.table.name),
            errdetail("A trigger cancelled the update of the row that was parked."),
            error_table(sync_.table));

    member->decision.row = write.row;
    return member;
}

} // namespace article_upsert
