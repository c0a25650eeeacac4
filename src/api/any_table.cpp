#include "api/any_table.h"

#include "api/options.h"
#include "call/target.h"
#include "catalog/named_keys.h"
#include "input/row_reader.h"
#include "pg/json.h"
#include "row/single_row.h"
#include "catalog/names.h"
#include "write/failure.h"

namespace article_upsert {
namespace {

JsonbValue string_or_null(const char* string) {
    return string != nullptr ? json_string(string) : JsonbValue{};
}

void add_ids(JsonBuilder& error, const Table& table, const Match& matches) {
    error.key("ids");
    error.begin_array();
    for (const Match* match = &matches; match != nullptr; match = match->next)
        error.element(json_string(row_id(table, *match)));
    error.end_array();
}

// A key is named by its columns, as "keys" takes it.
void add_matches(JsonBuilder& error, const Request& request, const Match& matches) {
    error.key("matches");
    error.begin_array();
    for (int number = 0; const Key& key : request.keys()) {
        for (const Match* match = &matches; match != nullptr; match = match->next) {
            if (!match->keys.has(number))
                continue;
            error.begin_object();
            error.member("key", json_string(column_list(request.table, key.columns, ",")));
            error.member("id", json_string(row_id(request.table, *match)));
            error.end_object();
        }
        number++;
    }
    error.end_array();
}

} // namespace

ResultSet::ResultSet(FunctionCallInfo fcinfo, TupleDesc type, Results wanted) : wanted_(wanted) {
    auto* set = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
    if (set == nullptr || !IsA(set, ReturnSetInfo) || (set->allowedModes & SFRM_Materialize) == 0)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("set-valued function called in context that cannot accept a set"));

    in_context(set->econtext->ecxt_per_query_memory, [&] {
        set->returnMode = SFRM_Materialize;
        set->setDesc = CreateTupleDescCopy(type);
        set->setResult = store_ = tuplestore_begin_heap(
            (set->allowedModes & SFRM_Materialize_Random) != 0, false, work_mem);
    });
}

void call_on_table(Oid table, const Options& options, FunctionRef<void(Call&)> body) {
    auto resolve = [&](const Table& described) {
        return resolve_request(described, choose_named_keys(described, options.keys), options);
    };
    run_call(open_target(table, options.dry_run), {request_signature(options), resolve}, options,
             body);
}

Decision upsert_raw_row(Call& call, const RawRow& row) {
    int failed_column = no_column;
    RowReader reader(call.request, call.options);
    if (row.form == RawRow::Form::tuple)
        reader.check_type(row.tuple.type, "data");
    return upsert_one(call, reader.read(row, failed_column));
}

NullableDatum error_object(const Request& request, const Decision& decision, const RawRow* input) {
    const ErrorData* error = decision.error;
    if (error == nullptr)
        return null_value;

    JsonBuilder object;
    object.begin_object();
    object.member("code", string_or_null(pstrdup(unpack_sql_state(error->sqlerrcode))));
    object.member("message", string_or_null(error->message));
    object.member("detail", string_or_null(error->detail));
    if (const char* path = fault_path(*error))
        object.member("path", json_string(path));
    if (decision.match != nullptr && decision.match->next != nullptr) {
        add_ids(object, request.table, *decision.match);
        if (input != nullptr)
            add_matches(object, request, *decision.match);
    }
    if (input != nullptr)
        object.member("input", input->to_jsonb_or_string());
    object.end_object();
    return value_of(object.finish());
}

} // namespace article_upsert
