#include "row/row_statements.h"

#include "catalog/names.h"
#include "row/routing.h"

namespace article_upsert {
namespace {

// The snapshot is older than the table lock, so the lookup may have missed a committed row.
void refuse_blind_write(const Call& call, const SearchKeys& search, const Decision& decision) {
    for (int number : search.used& call.request.unprotected_keys) {
        const Key& key = call.request.keys()[number];
        if (decision.action == Action::inserted || decision.written.overlaps(key.reach))
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot write key (%s) of table \"%s\" at this isolation level",
                           key_label(call.table, key), call.table.name),
                    errdetail("No immediate unique index protects the key, and the transaction's "
                              "snapshot is older than the table lock."),
                    errhint("Create a unique index, or use READ COMMITTED."));
    }
}

} // namespace

KeyedRow make_keyed_row(Call& call, const InputRow& input) {
    check_input(call.request, input);
    Value routing =
        call.table.routing_column != no_column ? routing_value(call, input) : null_value;
    return {input, make_search_keys(call.request, call.evaluator, input), routing};
}

Match* select_rows(Call& call, const KeyedRow& keyed, Command command, const KeySet& keys,
                   const RowVersion* place) {
    Match* matches = nullptr;
    if (keys.empty())
        return matches;

    StatementKind kind = {
        .command = command,
        .keys = keys,
        .null_parts = null_parts(call.request, keyed.search, keys),
        .read = call.request.needed_for(*keyed.input.given),
        .at_ctid = place != nullptr,
    };
    call.statements.run(kind, {.key_parts = keyed.search.parts, .version = place},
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

bool is_sole_match(const Call& call, const KeyedRow& keyed, const Match& match) {
    return match.keys == keyed.search.used && call.request.single_row_keys.includes(match.keys);
}

Decision decide(Call& call, const KeyedRow& keyed, const Match* matches) {
    const Request& request = call.request;
    if (matches != nullptr && matches->next != nullptr) {
        call.conflict = matches;
        report_key_conflict(request, keyed.search.parts, *matches);
    }
    if (matches == nullptr)
        require_findable(request, call.evaluator, keyed.input, keyed.search);

    Decision decision = matches == nullptr
                            ? decide_insert(request, call.evaluator, keyed.input)
                            : decide_update(request, call.evaluator, keyed.input, *matches);
    if (matches != nullptr && call.table.routing_column != no_column)
        refuse_routing_change(call.table, decision, *matches);
    if (IsolationUsesXactSnapshot())
        refuse_blind_write(call, keyed.search, decision);
    return decision;
}

std::optional<Outcome> insert_row(Call& call, const Decision& decision, Command command) {
    Outcome outcome = {Action::inserted};
    uint64 count = call.statements.run(
        {.command = command, .written = decision.written, .read = call.request.reported},
        {.columns = decision.row}, [&](const Fetched& row) { outcome.row = row.columns; });
    return count > 0 ? std::optional(outcome) : std::nullopt;
}

Outcome update_row(Call& call, const KeyedRow& keyed, const Match& locked,
                   const Decision& decision) {
    Outcome outcome = {decision.action, decision.row};
    if (decision.action != Action::updated)
        return outcome;

    KeySet key = addressing_key(call, locked);
    StatementKind kind = {
        .command = Command::update,
        .keys = key,
        .null_parts = null_parts(call.request, keyed.search, key),
        .written = decision.written,
        .read = read_after_update(call),
        .returns_ctid = call.likely_place != nullptr,
    };
    auto keep = [&](const Fetched& row) {
        if (!kind.read.empty())
            outcome.row = row.columns;
        if (kind.returns_ctid)
            *call.likely_place = row.version;
    };
    if (call.statements.run(kind, {decision.row, keyed.search.parts, &locked.version}, keep) > 0)
        return outcome;

    if (call.table.has_before_trigger)
        return {Action::skipped, locked.row};
    if (call.has_row_security)
        report_read_only_row(call.table);
    ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
            errmsg("row to be updated was already modified by a function that the call ran"));
}

ColumnSet read_after_update(const Call& call) {
    const ColumnSet& reported = call.request.reported;
    // A partition can generate a column that its parent does not.
    return call.table.has_before_trigger || call.table.is_partitioned ||
                   reported.overlaps(call.table.generated)
               ? reported
               : ColumnSet();
}

void report_read_only_row(const Table& table) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("row-level security does not allow updating the matched row of table \"%s\"",
                   table.name),
            errdetail("A call locks the row that it matches, even if nothing changes."),
            error_table(table));
}

} // namespace article_upsert
