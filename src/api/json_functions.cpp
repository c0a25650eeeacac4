// upsert_row, upsert_rows and upsert_from return an upsert_result with the row as JSON.
#include "api/any_table.h"
#include "api/arguments.h"
#include "api/options.h"
#include "batch/batch.h"
#include "pg/deadlocks.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

constexpr std::array<Oid, 5> result_columns = {INT8OID, TEXTOID, TEXTOID, JSONBOID, JSONBOID};

// The type's owner can alter it, so it is checked.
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

class JsonPacker {
public:
    JsonPacker(const Request& request, TupleDesc type)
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

    HeapTuple pack(int64 position, const Decision& decision, const RawRow* /*unused*/) {
        std::array<NullableDatum, result_columns.size()> values = {
            value_of(Int64GetDatum(position)),
            value_of(CStringGetTextDatum(action_name(decision.action))),
            id(decision.row),
            record(decision.row),
            error_object(request_, decision, nullptr),
        };
        return form_tuple(type_, values);
    }

private:
    NullableDatum id(Row row) {
        if (row.empty() || id_column_ == no_column || row[id_column_].isnull)
            return null_value;
        return value_of(
            CStringGetTextDatum(OutputFunctionCall(&id_output_, row[id_column_].value)));
    }

    NullableDatum record(Row row) {
        if (row.empty() || to_jsonb_ == nullptr)
            return null_value;

        Row returned = make_null_row(request_.record_type->natts);
        for (int field = 0; int column : request_.returned)
            returned[field++] = row[column];
        return value_of(FunctionCall1(to_jsonb_, make_record(request_.record_type, returned)));
    }

    const Request& request_;
    TupleDesc type_;
    int id_column_;
    FmgrInfo id_output_ = {};
    FmgrInfo* to_jsonb_ = nullptr;
};

Oid target_of(FunctionCallInfo fcinfo) {
    return DatumGetObjectId(required_argument(fcinfo, target_argument, "target"));
}

Datum run_batch(FunctionCallInfo fcinfo, const Options& options, RowSource& source) {
    Oid target = target_of(fcinfo);
    TupleDesc type = checked_result_type(fcinfo);
    ResultSet results(fcinfo, type, Results::all);
    bool may_hold_rows = transaction_may_hold_rows(target);

    call_on_table(target, options, [&](Call& call) {
        JsonPacker packer(call.request, type);
        upsert_batch(
            call, source, may_hold_rows,
            [&](int64 position, const Decision& decision, const RawRow* input) {
                results.add(packer, position, decision, input);
            },
            [&] { results.clear(); });
    });
    return 0;
}

JsonbContainer* require_json_array(const JsonbValue& data) {
    if (JsonbContainer* array = json_array(data))
        return array;
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("data must be a JSON array, not a JSON %s", json_type_name(data)),
            errhint("%s", data.type == jbvString
                              ? encoded_twice_hint
                              : "For one object, call upsert_row. From JavaScript, bind "
                                "JSON.stringify(rows) and not the array itself."));
}

} // namespace

extern "C" {

PG_FUNCTION_INFO_V1(upsert_row);
Datum upsert_row(PG_FUNCTION_ARGS) {
    JsonbValue data = json_value(DatumGetJsonbP(required_argument(fcinfo, input_argument, "data")));
    Oid target = target_of(fcinfo);
    Options options = read_options(fcinfo, upsert_row_function);
    TupleDesc type = checked_result_type(fcinfo);

    HeapTuple result = nullptr;
    call_on_table(target, options, [&](Call& call) {
        Decision decision = upsert_raw_row(call, RawRow::of(data));
        result = JsonPacker(call.request, type).pack(1, decision, nullptr);
    });
    return HeapTupleGetDatum(result);
}

PG_FUNCTION_INFO_V1(upsert_rows);
Datum upsert_rows(PG_FUNCTION_ARGS) {
    JsonbContainer* rows = require_json_array(json_value(DatumGetJsonbP(required_argument(
        fcinfo, input_argument, "data",
        "jsonb_agg over no rows gives null. Use coalesce(jsonb_agg(...), '[]')."))));
    return run_batch(fcinfo, read_options(fcinfo, upsert_rows_function), *jsonb_array_source(rows));
}

PG_FUNCTION_INFO_V1(upsert_from);
Datum upsert_from(PG_FUNCTION_ARGS) {
    Oid source = DatumGetObjectId(required_argument(fcinfo, input_argument, "source"));
    Options options = read_options(fcinfo, upsert_from_function);
    return run_batch(fcinfo, options, *relation_source(source, options.order_by));
}
}

} // namespace article_upsert
