#include "sync/writer.h"

#include "catalog/names.h"
#include "pg/errors.h"
#include "write/row_statements.h"
#include "write/failure.h"

namespace article_upsert {
namespace {

constexpr size_t max_set_rows = 4096;
constexpr size_t max_set_bytes = size_t{8} * 1024 * 1024;

bool has_key(const SetMember& member) {
    return !member.matches->keys.empty();
}

bool is_same_entry(const Key& key, Row a, Row b) {
    for (int number = key.first_part; const KeyPart& part : key.parts) {
        NullableDatum from_a = a[number];
        NullableDatum from_b = b[number++];
        if (!part.storage.same_image(from_a, from_b) &&
            (from_a.isnull || from_b.isnull ||
             !DatumGetBool(OidFunctionCall2Coll(get_opcode(part.equality), part.collation,
                                                from_a.value, from_b.value))))
            return false;
    }
    return true;
}

// Say a trigger stores emails in lower case. An input in upper case then never finds its row, and
// each run would delete that row as missing and insert it anew.
void refuse_rewritten_keys(SyncState& sync, const SetMember& insert) {
    const SearchKeys& search = insert.keyed().search;
    Row stored = sync.make_parts();
    for (int key : search.used)
        if (sync.entry_of(key, insert.decision.row, stored) &&
            is_same_entry(sync.key(key), search.parts, stored))
            return;

    const char* key = search_label(sync.table, sync.key(search.used.first()), search.parts);
    ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
            errmsg("a trigger changed the key of a new row of table \"%s\"", sync.table.name),
            errdetail("Key %s does not find the row that was made for it, so a row that the sync "
                      "deletes may be that input's own.",
                      key),
            errhint("Send the keys as the trigger stores them."), error_table(sync.table));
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
        statements_.lock_by_key(filter(members, has_key),
                                members.front()->decision.write == Write::delete_row
                                    ? Command::lock_for_update
                                    : Command::lock_no_key_update);
        statements_.lock(filter(members, [](const SetMember& member) { return !has_key(member); }));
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
    QueryWatch::Cascades before = sync_.watch.cascades();
    sync_.watch.during(body);
    QueryWatch::Cascades after = sync_.watch.cascades();

    bool deletes = after.deleted != before.deleted;
    if (deletes || (after.updated != before.updated && plan_.gives_references()))
        ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
                deletes ? errmsg("delete would cascade to rows of table \"%s\" that are to stay",
                                 sync_.table.name)
                        : errmsg("foreign key would change rows of table \"%s\" against the input",
                                 sync_.table.name),
                errhint("Keep the row in the input, or give the rows that refer to it another "
                        "parent."),
                error_table(sync_.table));
}

void Writer::report(const SetMember& member) {
    if (member.decision.write == Write::insert_row && sync_.table.rewrites_rows &&
        plan_.deletes_rows() && can_read_inserted_rows(call_))
        refuse_rewritten_keys(sync_, member);
    report_.add(member.input->position, member.decision);
}

bool Writer::write_set(SetMembers members) {
    Write kind = members.front()->decision.write;
    if (!statements_.carry_out(kind, members, read_after(call_, kind)))
        return false;
    for (const SetMember* member : members) {
        CHECK_FOR_INTERRUPTS();
        report(*member);
    }
    return true;
}

bool Writer::write_unit(ScheduledWrites unit) {
    MemoryContext context = CurrentMemoryContext;
    Vector<ParkedRow> parked;
    bool is_written = true;

    auto write_next = [&] {
        int32 change = unit.front().change;
        auto row = std::find_if(parked.begin(), parked.end(),
                                [&](const ParkedRow& other) { return other.change == change; });
        if (unit.front().parks) {
            is_written = in_context(context, [&] { return park(change, parked); });
        } else if (row != parked.end()) {
            unpark(*row);
            parked.erase(row);
        } else {
            is_written = write_row(change);
        }
        unit = unit.subspan(1);
        return is_written && !unit.empty();
    };
    auto write_all = [&] {
        sync_.repeat(write_next);
        sync_.error_context.clear();
    };
    if (unit.front().is_one_statement && sync_.table.can.execute_locally)
        call_.statements.as_one_statement(write_all);
    else
        write_all();
    return is_written;
}

// Locks the change's row, if it has one, and decides for the row as it then is. NULL if that shows
// a race. Once all rows are locked, only a trigger or a cascade of our own can have changed it.
SetMember* Writer::lock_row(int32 change, bool& has_gone) {
    SetMember* member = plan_.load(change);
    sync_.error_context.set(member->keyed().input.deletes ? 0 : member->input->position);
    if (member->matches == nullptr)
        return member;

    const SearchKeys& address = member->keyed().search;
    const RowVersion& seen = member->matches->version;
    Match* now = nullptr;
    call_.statements.run({.command = Command::lock_no_key_update,
                          .keys = address.used,
                          .null_parts = null_parts(sync_.request, address, address.used),
                          .read = plan_.stored().columns(),
                          .at_ctid = address.used.empty()},
                         {.key_parts = address.parts, .version = &seen},
                         [&](const Fetched& row) { add_match(now, row); });

    if (now != nullptr && now->version.tableoid == seen.tableoid &&
        now->version.ctid_number() == seen.ctid_number())
        return member;
    if (!has_locked_)
        return nullptr;
    if (now != nullptr && sync_.scope.holds_like(now->row, member->matches->row))
        return plan_.load(change, now);

    has_gone = now == nullptr && has_key(*member) && member->decision.write == Write::delete_row;
    if (!has_gone)
        report_lost_row();
    return member;
}

bool Writer::write_row(int32 change) {
    bool has_gone = false;
    SetMember* member = lock_row(change, has_gone);
    if (member == nullptr)
        return false;

    Decision& decision = member->decision;
    if (!has_gone)
        carry_out(call_, member->keyed(), decision, read_after(call_, decision.write));
    report(*member);
    return true;
}

bool Writer::park(int32 change, Vector<ParkedRow>& parked) {
    bool has_gone = false;
    SetMember* member = lock_row(change, has_gone);
    if (member == nullptr)
        return false;
    if (member->decision.write != Write::update_row)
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
        parked.push_back({change, member, {{}, *version, parking.row, nullptr}, columns});
    return true;
}

void Writer::unpark(const ParkedRow& row) {
    sync_.error_context.set(row.member->keyed().input.deletes ? 0 : row.member->input->position);
    KeyedRow keyed = {row.member->keyed().input, plan_.address_of(row.now.row)};
    Match now = row.now;
    now.keys = keyed.search.used;

    Decision write = row.member->decision;
    write.match = &now;
    write.written |= row.columns;
    carry_out(call_, keyed, write, read_after(call_, write.write));
    if (write.action == Action::skipped)
        ereport(
            ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
            errmsg("rows of table \"%s\" cannot exchange their unique values", sync_.table.name),
            errdetail("A trigger cancelled the update of the row that was parked."),
            error_table(sync_.table));

    row.member->decision.row = write.row;
    report(*row.member);
}

} // namespace article_upsert
