// upsert_row, upsert_rows and upsert_from.
#include "api/arguments.h"
#include "api/result.h"
#include "row/single_row.h"
#include "call/target.h"
#include "input/json_rows.h"
#include "input/source_rows.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

bool skips_nulls(FunctionCallInfo fcinfo) {
    return DatumGetBool(required_argument(fcinfo, skip_nulls_argument, "skip_nulls"));
}

void call_on_target(FunctionCallInfo fcinfo, FunctionRef<void(Call&)> body) {
    Oid target = DatumGetObjectId(required_argument(fcinfo, target_argument, "target"));
    std::string_view signature = request_signature(fcinfo);
    auto resolve = [&](const Table& table) { return resolve_arguments(fcinfo, table); };
    run_call(open_target(target), {signature, resolve}, body);
}

int64 max_rejects_of(FunctionCallInfo fcinfo) {
    int64 limit = DatumGetInt64(required_argument(fcinfo, max_rejects_argument, "max_rejects"));
    if (limit < any_number_of_rejects)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("max_rejects must be a number of rows, or -1 for no limit"));
    return limit;
}

// All results are stored before the first is returned, so every row is written whatever is read.
ReturnSetInfo& start_result_set(FunctionCallInfo fcinfo) {
    auto* set = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
    if (set == nullptr || !IsA(set, ReturnSetInfo) || (set->allowedModes & SFRM_Materialize) == 0)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("set-valued function called in context that cannot accept a set"));

    TupleDesc type = checked_result_type(fcinfo);
    in_context(set->econtext->ecxt_per_query_memory, [&] {
        set->returnMode = SFRM_Materialize;
        set->setDesc = CreateTupleDescCopy(type);
        set->setResult = tuplestore_begin_heap((set->allowedModes & SFRM_Materialize_Random) != 0,
                                               false, work_mem);
    });
    return *set;
}

Datum run_batch(FunctionCallInfo fcinfo, FunctionRef<void(Call&, RowSink)> offer_rows) {
    int64 max_rejects = max_rejects_of(fcinfo);
    ReturnSetInfo& results = start_result_set(fcinfo);

    call_on_target(fcinfo, [&](Call& call) {
        ResultPacker packer(call.request, results.setDesc);
        MemoryContext packing = make_context("article_upsert result");
        auto store = [&](int64 position, const Outcome& outcome) {
            tuplestore_puttuple(results.setResult, in_context(packing, [&] {
                                    return packer.pack(position, outcome);
                                }));
            MemoryContextReset(packing);
        };
        upsert_batch(
            call, [&](RowSink sink) { offer_rows(call, sink); }, max_rejects, store,
            [&] { tuplestore_clear(results.setResult); });
        MemoryContextDelete(packing);
    });
    return 0;
}

} // namespace

extern "C" {

PG_FUNCTION_INFO_V1(upsert_row);
Datum upsert_row(PG_FUNCTION_ARGS) {
    JsonbValue data = json_value(DatumGetJsonbP(required_argument(fcinfo, input_argument, "data")));
    bool skip_nulls = skips_nulls(fcinfo);
    TupleDesc type = checked_result_type(fcinfo);

    Datum result = 0;
    call_on_target(fcinfo, [&](Call& call) {
        InputRow input = JsonRows(call, skip_nulls).convert(data);
        Outcome outcome = upsert_one(call, make_keyed_row(call, input));
        result = HeapTupleGetDatum(ResultPacker(call.request, type).pack(1, outcome));
    });
    return result;
}

PG_FUNCTION_INFO_V1(upsert_rows);
Datum upsert_rows(PG_FUNCTION_ARGS) {
    Jsonb* data = DatumGetJsonbP(required_argument(
        fcinfo, input_argument, "data",
        "jsonb_agg over no rows gives null. Use coalesce(jsonb_agg(...), '[]')."));
    require_json_array(data);
    bool skip_nulls = skips_nulls(fcinfo);

    return run_batch(fcinfo, [&](Call& call, RowSink sink) {
        JsonRows(call, skip_nulls).offer_elements(data, sink);
    });
}

PG_FUNCTION_INFO_V1(upsert_from);
Datum upsert_from(PG_FUNCTION_ARGS) {
    SourceSpec source = {
        .relation = DatumGetObjectId(required_argument(fcinfo, input_argument, "source")),
        .order_by = optional_text_argument(fcinfo, order_by_argument),
        .skip_nulls = skips_nulls(fcinfo),
    };
    return run_batch(fcinfo,
                     [&](Call& call, RowSink sink) { offer_source_rows(call, source, sink); });
}
}

} // namespace article_upsert
