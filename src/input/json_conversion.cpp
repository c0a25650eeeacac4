#include "input/json_conversion.h"

#include "pg/evaluator.h"
#include "pg/json.h"

namespace article_upsert {

JsonConversion::JsonConversion(const char* column_name, SqlType target)
    : column_name_(column_name), record_type_(CreateTemplateTupleDesc(1)),
      populate_(polymorphic_function(F_JSONB_POPULATE_RECORD, RECORDOID, {RECORDOID, JSONBOID})) {
    TupleDescInitEntry(record_type_, 1, column_name, target.type, target.typmod, 0);
    blank_record_ = make_record(BlessTupleDesc(record_type_), {&null_value, 1});
}

// jsonb_populate_record for a record of one column. For a whole row it would not say which value
// is bad, and would check absent ones against their domains.
Value JsonConversion::operator()(const JsonbValue& value) {
    JsonBuilder object;
    object.begin_object();
    object.member(column_name_, value);
    object.end_object();

    HeapTupleData record = {};
    record.t_data =
        DatumGetHeapTupleHeader(FunctionCall2(populate_, blank_record_, object.finish()));
    Value result = null_value;
    result.value = heap_getattr(&record, 1, record_type_, &result.isnull);
    return result;
}

} // namespace article_upsert
