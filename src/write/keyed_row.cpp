#include "write/keyed_row.h"

#include "catalog/names.h"
#include "write/routing.h"

namespace article_upsert {
namespace {

// Another transaction may have inserted this key value after we took our snapshot, and committed
// before we got the table lock. The lookup missed that row, and no index would stop a duplicate.
void refuse_blind_write(const Call& call, const SearchKeys& search, const Decision& decision) {
    for (int number : search.used& call.request.unprotected_keys) {
        const Key& key = call.request.keys()[number];
        if (decision.write == Write::insert_row || decision.written.overlaps(key.reach))
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot write key (%s) of table \"%s\" at this isolation level",
                           key_label(call.table, key), call.table.name),
                    errdetail("No immediate unique index protects the key, and the transaction's "
                              "snapshot is older than the table lock."),
                    errhint("Create a unique index, or use READ COMMITTED."));
    }
}

Decision decide_without_match(Call& call, const KeyedRow& keyed) {
    if (!may_insert(call.request, keyed.input))
        return {Action::unmatched};
    InputRow input = input_to_insert(call.request, call.evaluator, keyed.input);
    if (!input.is_tentative)
        require_findable(call.request, call.evaluator, input, keyed.search);
    return decide_insert(call.request, call.evaluator, input);
}

} // namespace

KeyedRow make_keyed_row(Call& call, InputRow input) {
    if (call.scope != nullptr) {
        call.scope->complete(input);
        call.scope->check(input);
    }
    check_input(call.request, call.evaluator, input);
    NullableDatum routing =
        call.table.routing_column != no_column ? routing_value(call, input) : null_value;
    return {input, make_search_keys(call.request, call.evaluator, input), routing};
}

Decision decide(Call& call, const KeyedRow& keyed, const Match* matches) {
    Assert(call.scope == nullptr || matches == nullptr || call.scope->holds(matches->row));
    if (matches != nullptr && matches->next != nullptr)
        report_key_conflict(call.request, keyed.search.parts, *matches);

    Decision decision = matches == nullptr ? decide_without_match(call, keyed)
                                           : decide_on_match(call.request, call.evaluator,
                                                             call.only_if, keyed.input, *matches);
    if (matches != nullptr && call.table.routing_column != no_column)
        refuse_routing_change(call.table, decision, *matches);
    if (IsolationUsesXactSnapshot())
        refuse_blind_write(call, keyed.search, decision);
    return decision;
}

void add_computed_values(Call& call, const InputRow& input, Decision& decision) {
    const Table& table = call.table;
    if (decision.write == Write::delete_row)
        return;

    decision.row = copy_row(decision.row);
    ColumnSet unknown;
    if (decision.write == Write::insert_row) {
        unknown = table.with_volatile_default - decision.written;
        for (int column : table.with_default - decision.written - unknown)
            decision.row[column] = value_on_insert(call.request, call.evaluator, input, column);
    }
    for (int column : table.generated)
        if (!table.sources_of(ColumnSet::of(column)).overlaps(unknown))
            decision.row[column] =
                call.evaluator.evaluate(table.columns[column].default_value, decision.row);
}

} // namespace article_upsert
