#include "sync/input_reader.h"

#include "pg/errors.h"
#include "write/relations.h"

namespace article_upsert {

InputReader::InputReader(SyncState& sync, const RowSource& source)
    : sync_(sync), reader_(sync.request, sync.options, sync.call.relations) {
    if (TupleDesc type = source.row_type())
        reader_.check_type(type, source.label());
}

KeyedRow InputReader::read(const RawRow& raw, int& failed_column) {
    InputRow input = reader_.read(raw, failed_column);
    sync_.scope.complete(input);
    sync_.scope.check(input);

    KeyedRow keyed = make_keyed_row(sync_.call, input);
    if (keyed.search.used.empty() && !is_new_without_key(input) && !input.is_tentative)
        report_unfindable(sync_.request, sync_.call.evaluator, input, keyed.search);
    return keyed;
}

// Unlike upsert, a sync needs an option for this. It replaces such a row on every run, and a
// misspelt id field would replace all rows.
bool InputReader::is_new_without_key(const InputRow& input) const {
    return sync_.options.keyless == Keyless::insert && asks_for_fresh_key(sync_.request, input);
}

InputRow InputReader::salvage_columns(const RawRow& raw, ColumnSet& unreadable) {
    if (lenient_reader_ == nullptr)
        lenient_reader_ = in_context(context_, [&] {
            auto* options = make<Options>(sync_.options);
            options->unknown_fields = UnknownFields::ignore;
            return make<RowReader>(sync_.request, *options, sync_.call.relations);
        });

    ColumnSet wanted = sync_.keys.scope_columns | sync_.keys.within_columns;
    for (const Key& key : sync_.request.keys())
        wanted |= key.reach - sync_.table.generated;
    if (const Relations* relations = sync_.call.relations)
        wanted |= relations->columns();

    InputRow input = {make_null_row(sync_.table.width()), make<ColumnSet>()};
    int failed_column = no_column;
    while (catch_error([&] { input = lenient_reader_->read(raw, failed_column, &wanted); }) !=
           nullptr) {
        unreadable |= failed_column != no_column && wanted.has(failed_column)
                          ? ColumnSet::of(failed_column)
                          : wanted;
        wanted = wanted - unreadable;
        if (wanted.empty())
            break;
    }
    // A rule computes a key only from a value that it has checked.
    for (int column : *input.given& sync_.request.checked) {
        if (catch_error([&] {
                check_for_rule(sync_.request, sync_.call.evaluator, input, column);
            }) == nullptr)
            continue;
        unreadable.add(column);
        input.row[column] = null_value;
        input.given = make<ColumnSet>(*input.given - ColumnSet::of(column));
    }
    sync_.scope.complete(input);
    unreadable = unreadable - sync_.keys.scope_columns;
    return input;
}

void InputReader::salvage(const RawRow& raw, Input& faulty) {
    ColumnSet unreadable;
    InputRow input = salvage_columns(raw, unreadable);
    // The unknown field may be any of these, misspelt, and its default would be a guess.
    if (faulty.fault->sqlerrcode == ERRCODE_UNDEFINED_COLUMN)
        unreadable |= sync_.table.live - *input.given;

    const Request& request = sync_.request;
    KeySet all = sync_.own_keys();
    for (int key : all) {
        auto compute = [&] {
            make_search_keys(request, sync_.call.evaluator, input, all - KeySet::of(key));
        };
        if (request.keys()[key].sources.overlaps(unreadable) || catch_error(compute) != nullptr)
            faulty.unreadable_keys.add(key);
    }
    faulty.keyed = {input,
                    make_search_keys(request, sync_.call.evaluator, input, faulty.unreadable_keys)};
}

} // namespace article_upsert
