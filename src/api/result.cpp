#include "api/result.h"

#include "pg/json.h"

namespace article_upsert {
namespace {

constexpr std::array<Oid, 5> result_columns = {INT8OID, TEXTOID, TEXTOID, JSONBOID, JSONBOID};

Value error_object(const Table& table, const Outcome& outcome) {
    const ErrorData* error = outcome.error;
    if (error == nullptr)
        return null_value;
    auto text = [](const char* string) {
        return string != nullptr ? json_string(string) : JsonbValue{};
    };

    JsonBuilder object;
    object.begin_object();
    object.member("code", text(pstrdup(unpack_sql_state(error->sqlerrcode))));
    object.member("message", text(error->message));
    object.member("detail", text(error->detail));
    if (outcome.conflict != nullptr) {
        object.key("ids");
        object.begin_array();
        for (const Match* match = outcome.conflict; match != nullptr; match = match->next)
            object.element(text(row_id(table, *match)));
        object.end_array();
    }
    object.end_object();
    return value_of(object.finish());
}

} // namespace

TupleDesc checked_result_type(FunctionCallInfo fcinfo) {
    TupleDesc type = nullptr;
    bool is_intact = get_call_result_type(fcinfo, nullptr, &type) == TYPEFUNC_COMPOSITE &&
                     type->natts == std::ssize(result_columns);
    for (int i = 0; is_intact && i < type->natts; i++)
        is_intact = TupleDescAttr(type, i)->atttypid == result_columns[i];

    if (!is_intact)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("type upsert_result has been altered"),
                errhint("Drop the extension and create it again."));
    return type;
}

ResultPacker::ResultPacker(const Request& request, TupleDesc type)
    : request_(request), type_(type), id_column_(request.table.id_column()) {
    if (id_column_ != no_column) {
        Oid function = InvalidOid;
        bool is_varlena = false;
        getTypeOutputInfo(request.table.columns[id_column_].type, &function, &is_varlena);
        fmgr_info(function, &id_output_);
    }
    if (request.record_type != nullptr)
        to_jsonb_ = polymorphic_function(F_TO_JSONB, JSONBOID, {RECORDOID});
}

HeapTuple ResultPacker::pack(int64 position, const Outcome& outcome) {
    std::array<Value, result_columns.size()> values = {
        value_of(Int64GetDatum(position)),
        value_of(CStringGetTextDatum(action_name(outcome.action))),
        id(outcome.row),
        record(outcome.row),
        error_object(request_.table, outcome),
    };
    return form_tuple(type_, values);
}

Value ResultPacker::id(Row row) {
    if (row.empty() || id_column_ == no_column || row[id_column_].isnull)
        return null_value;
    return value_of(CStringGetTextDatum(OutputFunctionCall(&id_output_, row[id_column_].value)));
}

Value ResultPacker::record(Row row) {
    if (row.empty() || to_jsonb_ == nullptr)
        return null_value;

    Row recorded = make_null_row(request_.record_type->natts);
    for (int field = 0; int column : request_.recorded)
        recorded[field++] = row[column];
    return value_of(FunctionCall1(to_jsonb_, make_record(request_.record_type, recorded)));
}

} // namespace article_upsert
