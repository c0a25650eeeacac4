#include "write/row_statements.h"

#include "catalog/names.h"
#include "write/failure.h"
#include "write/relations.h"
#include "pg/errors.h"

namespace article_upsert {
namespace {

// A statement that finds a matched row again.
StatementKind on_matched_row(const Call& call, const KeyedRow& keyed, const Decision& decision,
                             Command command) {
    KeySet key = addressing_key(call, *decision.match);
    return {
        .command = command,
        .keys = key,
        .null_parts = null_parts(call.request, keyed.search, key),
        .written = decision.written,
    };
}

// Later inputs are compared with what the trigger stored, which is usually now(): all are stale.
void warn_of_replaced_version(Call& call, Row decided, Row stored) {
    for (int column : call.request.version_columns) {
        if (call.table.columns[column].storage.same_image(decided[column], stored[column]))
            continue;
        call.has_warned_of_version = true;
        ereport(WARNING,
                errmsg("a trigger replaced the value of version column \"%s\" of table \"%s\"",
                       call.table.column_name(column), call.table.name),
                errdetail("Later inputs are compared with the trigger's value, and may wrongly "
                          "count as stale."),
                errhint("Keep the input's version in a column that no trigger sets."));
        return;
    }
}

bool insert_row(Call& call, Decision& decision, Command command, const ColumnSet& read) {
    Assert(decision.write == Write::insert_row && decision.match == nullptr);
    StatementKind kind = {.command = command, .written = decision.written, .read = read};
    return call.statements.run(kind, {.columns = decision.row}, [&](const Fetched& row) {
        take_returned_row(call, decision, row.columns, kind.read);
    }) > 0;
}

void update_row(Call& call, const KeyedRow& keyed, Decision& decision, const ColumnSet& read,
                std::optional<RowVersion>* version) {
    Assert(decision.write == Write::update_row && !decision.written.empty());
    StatementKind kind = on_matched_row(call, keyed, decision, Command::update);
    kind.read = read;
    kind.returns_ctid = version != nullptr;

    uint64 count =
        call.statements.run(kind, {decision.row, keyed.search.parts, &decision.match->version},
                            [&](const Fetched& row) {
                                take_returned_row(call, decision, row.columns, read);
                                if (version != nullptr)
                                    *version = row.version;
                            });
    Assert(count <= 1);
    if (count > 0)
        return;

    if (call.table.has_before_update_row_trigger)
        decision = decision.cancelled();
    else if (call.has_row_security)
        report_read_only_row(call.table);
    else
        report_lost_row();
}

void delete_row(Call& call, const KeyedRow& keyed, Decision& decision) {
    Assert(decision.write == Write::delete_row);
    uint64 count =
        call.statements.run(on_matched_row(call, keyed, decision, Command::delete_row),
                            {.key_parts = keyed.search.parts, .version = &decision.match->version},
                            [](const Fetched& /*unused*/) {});
    Assert(count <= 1);
    if (count > 0)
        return;

    // A policy and a trigger both just leave the row out. A refusal must not pass for a skip.
    if (call.has_row_security)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row-level security does not allow deleting the matched row of table \"%s\"",
                       call.table.name),
                call.table.has_before_delete_row_trigger
                    ? errdetail("A BEFORE DELETE trigger may have cancelled the delete instead.")
                    : 0,
                error_table(call.table));
    if (!call.table.has_before_delete_row_trigger)
        report_lost_row();
    decision = decision.cancelled();
}

void delete_family(Call& call, const KeyedRow& keyed, Decision& decision) {
    auto delete_all = [&] {
        call.relations->delete_children({&decision.match->row, 1});

        // A child's trigger may have written to the parent, as to keep a total.
        Decision deletion = decision;
        if (const KeySet& keys = decision.match->keys; !keys.empty())
            deletion.match = select_rows(call, keyed, Command::lock_for_update, keys);
        if (deletion.match == nullptr)
            report_lost_row();
        delete_row(call, keyed, deletion);
        if (deletion.write != Write::delete_row)
            decision = decision.cancelled();
        return decision.write == Write::delete_row;
    };
    // If a trigger keeps the parent, its children must stay too.
    if (call.table.has_before_delete_row_trigger)
        try_in_subtransaction(delete_all, [](const ErrorData& /*unused*/) { return false; });
    else
        delete_all();
}

// A trigger or a default may have set these columns, and the call has to know how.
ColumnSet guarded_columns(const Request& request) {
    return request.sync != nullptr
               ? request.version_columns | request.identifying | request.sync->scope_columns
               : request.version_columns;
}

ColumnSet read_after_insert(const Call& call) {
    const Request& request = call.request;
    ColumnSet read = request.reported;
    if ((call.table.rewrites_rows || call.options.keyless == Keyless::insert) &&
        can_read_inserted_rows(call))
        read |= guarded_columns(request);
    if (call.has_children())
        read |= call.related->referenced;
    return read;
}

ColumnSet read_after_update(const Call& call) {
    const Request& request = call.request;
    if (call.table.rewrites_rows)
        return request.reported | request.compared | guarded_columns(request);
    // Our lock on a partitioned table does not keep a partition from getting a trigger.
    if (call.table.is_partitioned)
        return request.reported | request.compared;
    return call.table.generated.empty()
               ? ColumnSet()
               : call.table.generated & (request.reported | request.compared);
}

} // namespace

Match* select_rows(Call& call, const KeyedRow& keyed, Command command, const KeySet& keys,
                   const RowVersion* version) {
    Match* matches = nullptr;
    if (keys.empty())
        return matches;

    StatementKind kind = {
        .command = command,
        .keys = keys,
        .null_parts = null_parts(call.request, keyed.search, keys),
        .read = call.needed_for(*keyed.input.given),
        .at_ctid = version != nullptr,
    };
    call.statements.run(kind, {.key_parts = keyed.search.parts, .version = version},
                        [&](const Fetched& found) { add_match(matches, found); });
    if (command != Command::look_up)
        for (Match* match = matches; match != nullptr; match = match->next)
            match->keys = keys;
    return matches;
}

bool any_row_matches(Call& call, const KeyedRow& keyed) {
    const KeySet& keys = keyed.search.used;
    return !keys.empty() &&
           call.statements.run({.command = Command::exists,
                                .keys = keys,
                                .null_parts = null_parts(call.request, keyed.search, keys)},
                               {.key_parts = keyed.search.parts},
                               [](const Fetched& /*unused*/) {}) > 0;
}

bool is_taken_since_snapshot(Call& call, const SearchKeys& search, const KeySet& keys) {
    Assert(IsolationUsesXactSnapshot());
    bool is_taken = false;
    auto scan = [&] {
        for (int key : keys)
            call.statements.run({.command = Command::scan,
                                 .keys = KeySet::of(key),
                                 .null_parts = null_parts(call.request, search, KeySet::of(key))},
                                {.key_parts = search.parts}, [&](const Fetched& row) {
                                    is_taken |= is_newer(row.version, GetTransactionSnapshot());
                                });
    };
    if (call.table.can.share_snapshots)
        in_one_snapshot(scan, GetLatestSnapshot());
    return is_taken;
}

void carry_out(Call& call, const KeyedRow& keyed, Decision& decision, const ColumnSet& read,
               std::optional<RowVersion>* version) {
    switch (decision.write) {
    case Write::none:
    case Write::lock_row:
        break;
    case Write::insert_row:
        if (!insert_row(call, decision, Command::insert, read))
            decision = decision.cancelled();
        break;
    case Write::update_row:
        update_row(call, keyed, decision, read, version);
        break;
    case Write::delete_row:
        call.has_children() ? delete_family(call, keyed, decision)
                            : delete_row(call, keyed, decision);
        break;
    }
}

bool insert_unless_taken(Call& call, Decision& decision) {
    return insert_row(call, decision, Command::insert_do_nothing, read_after_insert(call));
}

ColumnSet read_after(const Call& call, Write write) {
    if (write == Write::insert_row)
        return read_after_insert(call);
    return write == Write::update_row ? read_after_update(call) : ColumnSet();
}

void take_returned_row(Call& call, Decision& decision, Row returned, const ColumnSet& read) {
    if (read.empty())
        return;
    if (call.table.rewrites_rows && !call.has_warned_of_version)
        warn_of_replaced_version(call, decision.row, returned);

    if (decision.write == Write::update_row)
        for (size_t column = 0; column < returned.size(); column++)
            if (!read.has(static_cast<int>(column)))
                returned[column] = decision.row[column];
    decision.row = returned;
}

} // namespace article_upsert
