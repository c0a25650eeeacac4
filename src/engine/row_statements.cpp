#include "engine/row_statements.h"

#include "catalog/names.h"

namespace article_upsert {
namespace {

// The snapshot is older than the table lock, so the lookup may have missed a committed row.
void refuse_blind_write(const Call& call, const Probe& probe, const Decision& decision) {
    for (int number : probe.sought& call.request.unprotected_keys) {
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

Sought make_sought(Call& call, const Incoming& input) {
    check_input(call.request, input);
    return {input, make_probe(call.request, call.evaluator, input)};
}

Match* select_rows(Call& call, const Sought& sought, Verb verb, const KeySet& keys,
                   const RowVersion* place) {
    Match* matches = nullptr;
    if (keys.empty())
        return matches;

    StatementKind kind = {
        .verb = verb,
        .keys = keys,
        .null_parts = null_parts(call.request, sought.probe, keys),
        .read = call.request.needed_for(*sought.input.given),
        .by_place = place != nullptr,
    };
    call.statements.run(kind, {.key_parts = sought.probe.parts, .version = place},
                        [&](const Fetched& found) { add_match(matches, found); });
    if (verb != Verb::look_up)
        for (Match* match = matches; match != nullptr; match = match->next)
            match->keys = keys;
    return matches;
}

bool any_row_matches(Call& call, const Sought& sought) {
    const KeySet& keys = sought.probe.sought;
    return !keys.empty() &&
           call.statements.run({.verb = Verb::exists,
                                .keys = keys,
                                .null_parts = null_parts(call.request, sought.probe, keys)},
                               {.key_parts = sought.probe.parts},
                               [](const Fetched& /*unused*/) {}) > 0;
}

bool is_sole_match(const Call& call, const Sought& sought, const Match& match) {
    return match.keys == sought.probe.sought && call.request.single_row_keys.includes(match.keys);
}

Decision decide(Call& call, const Sought& sought, const Match* matches) {
    const Request& request = call.request;
    if (matches != nullptr && matches->next != nullptr) {
        call.conflict = matches;
        report_key_conflict(request, sought.probe.parts, *matches);
    }
    if (matches == nullptr)
        require_findable(request, call.evaluator, sought.input, sought.probe);

    Decision decision = matches == nullptr
                            ? decide_insert(request, call.evaluator, sought.input)
                            : decide_update(request, call.evaluator, sought.input, *matches);
    if (IsolationUsesXactSnapshot())
        refuse_blind_write(call, sought.probe, decision);
    return decision;
}

std::optional<Outcome> insert_row(Call& call, const Decision& decision, Verb verb) {
    Outcome outcome = {Action::inserted};
    uint64 count = call.statements.run(
        {.verb = verb, .written = decision.written, .read = call.request.reported},
        {.columns = decision.row}, [&](const Fetched& row) { outcome.row = row.columns; });
    return count > 0 ? std::optional(outcome) : std::nullopt;
}

Outcome update_row(Call& call, const Sought& sought, const Match& locked,
                   const Decision& decision) {
    Outcome outcome = {decision.action, decision.row};
    if (decision.action != Action::updated)
        return outcome;

    KeySet key = addressing_key(call, locked);
    StatementKind kind = {
        .verb = Verb::update,
        .keys = key,
        .null_parts = null_parts(call.request, sought.probe, key),
        .written = decision.written,
        .read = read_after_update(call),
        .by_place = call.likely_place != nullptr,
    };
    auto keep = [&](const Fetched& row) {
        if (!kind.read.empty())
            outcome.row = row.columns;
        if (kind.by_place)
            *call.likely_place = row.version;
    };
    if (call.statements.run(kind, {decision.row, sought.probe.parts, &locked.version}, keep) > 0)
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
