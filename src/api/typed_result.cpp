#include "api/typed_result.h"

#include "api/any_table.h"

namespace article_upsert {
namespace {

TupleDesc make_result_type() {
    const std::array<AttributeDefinition, 6> columns = {{
        {"ord", INT8OID},
        {"action", TEXTOID},
        {"new", RECORDOID},
        {"old", RECORDOID},
        {"changed", TEXTARRAYOID},
        {"error", JSONBOID},
    }};
    return make_row_type(columns);
}

} // namespace

// Working the result's type out from the function's OUT parameters would take a good part of a
// call. All row types are stored alike, so one can stand in for another.
TupleDesc typed_result_type(Oid row_type) {
    static TupleDesc for_records = nullptr;
    if (for_records == nullptr)
        for_records = in_context(TopMemoryContext, make_result_type);

    TupleDesc type = CreateTupleDescCopy(for_records);
    for (int i = 0; i < type->natts; i++)
        if (TupleDescAttr(type, i)->atttypid == RECORDOID)
            TupleDescAttr(type, i)->atttypid = row_type;
    return type;
}

HeapTuple TypedPacker::pack(int64 position, const Decision& decision, const RawRow* input) const {
    std::array values = {
        position > 0 ? value_of(Int64GetDatum(position)) : null_value,
        value_of(CStringGetTextDatum(action_name(decision.action))),
        shown(decision.row),
        old_row(decision),
        decision.action == Action::updated ? changed_columns(decision) : null_value,
        error_object(request_, decision, input),
    };
    return form_tuple(type_, values);
}

// Making a record fetches its toasted values, so those that nobody asked for must be left out.
NullableDatum TypedPacker::shown(Row row) const {
    if (row.empty() || request_.returned.empty())
        return null_value;
    Row returned = make_null_row(row.size());
    for (int column : request_.returned)
        returned[column] = row[column];
    return value_of(make_record(request_.table.row_type, returned));
}

NullableDatum TypedPacker::old_row(const Decision& decision) const {
    if (decision.match == nullptr || decision.match->next != nullptr)
        return null_value;
    switch (decision.action) {
    case Action::updated:
    case Action::deleted:
    case Action::rejected:
        return shown(decision.match->row);
    case Action::inserted:
    case Action::unchanged:
    case Action::stale:
    case Action::skipped:
    case Action::unmatched:
        return null_value;
    }
    pg_unreachable();
}

NullableDatum TypedPacker::changed_columns(const Decision& decision) const {
    const Table& table = request_.table;
    ColumnSet candidates = decision.written | request_.compared;
    std::span<Datum> names = make_array<Datum>(candidates.size() + lists_.size());
    int count = 0;
    for (int column : candidates)
        if (!table.columns[column].storage.same_image(decision.match->row[column],
                                                      decision.row[column]))
            names[count++] = CStringGetTextDatum(table.column_name(column));
    for (size_t list = 0; list < lists_.size(); list++)
        if ((decision.changed_lists >> list & 1) != 0)
            names[count++] = CStringGetTextDatum(lists_[list].field);
    return value_of(
        PointerGetDatum(construct_array(names.data(), count, TEXTOID, -1, false, TYPALIGN_INT)));
}

} // namespace article_upsert
