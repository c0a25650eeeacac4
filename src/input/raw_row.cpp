#include "input/raw_row.h"

#include "pg/errors.h"
#include "pg/evaluator.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

Datum as_record(const RawRow::Tuple& tuple) {
    HeapTupleData data = tuple.data;
    return heap_copy_tuple_as_datum(&data, tuple.type);
}

} // namespace

JsonbValue RawRow::to_jsonb() const {
    switch (form) {
    case Form::jsonb:
        return json;
    case Form::json_text:
        return json_value(DatumGetJsonbP(
            DirectFunctionCall1(jsonb_in, CStringGetDatum(text_to_cstring(json_text)))));
    case Form::tuple:
        return json_value(DatumGetJsonbP(FunctionCall1(
            polymorphic_function(F_TO_JSONB, JSONBOID, {RECORDOID}), as_record(tuple))));
    }
    pg_unreachable();
}

JsonbValue RawRow::to_jsonb_or_string() const {
    if (form == Form::jsonb)
        return json;

    JsonbValue value = {};
    if (catch_error([&] { value = to_jsonb(); }) == nullptr)
        return value;
    return json_string(form == Form::json_text ? text_to_cstring(json_text)
                                               : to_cstring(as_record(tuple), RECORDOID));
}

} // namespace article_upsert
