#include "input/json_conversion.h"

#include "input/vetting.h"
#include "pg/evaluator.h"
#include "pg/json.h"

namespace article_upsert {

// jsonb_populate_record for a record of one column. For a whole row it would not say which value
// is bad, and would check absent ones against their domains.
struct JsonConversion::Populator {
    TupleDesc type = CreateTemplateTupleDesc(1);
    StatefulFunction function{
        polymorphic_function(F_JSONB_POPULATE_RECORD, RECORDOID, {RECORDOID, JSONBOID})};
    Datum blank_record = 0;

    Populator(const char* name, SqlType column) {
        TupleDescInitEntry(type, 1, name, column.type, column.typmod, 0);
        blank_record = make_record(BlessTupleDesc(type), {&null_value, 1});
    }
};

JsonConversion::JsonConversion(const char* column_name, SqlType target)
    : column_name_(column_name), target_(target), shape_(TypeShape::of(target.type)),
      input_(target) {}

Value JsonConversion::operator()(const JsonbValue& value) {
    if (value.type == jbvNull)
        return input_(nullptr);
    if (target_.type == JSONBOID)
        return value_of(JsonbPGetDatum(JsonbValueToJsonb(const_cast<JsonbValue*>(&value))));
    if (shape_.kind == TypeShape::json)
        return populate(value);

    if (value.type == jbvString) {
        if (target_.type == TEXTOID)
            return value_of(PointerGetDatum(
                cstring_to_text_with_len(value.val.string.val, value.val.string.len)));
        return input_(vet_text(column_name_, text_of_json(value), shape_));
    }

    JsonbValue vetted = vet_json(column_name_, value, shape_);
    if (shape_.kind == TypeShape::array || shape_.kind == TypeShape::composite)
        return populate(vetted);
    return input_(text_of_json(vetted));
}

Value JsonConversion::populate(const JsonbValue& value) {
    if (populator_ == nullptr)
        populator_ = in_context(context_, [&] { return make<Populator>(column_name_, target_); });

    JsonBuilder object;
    object.begin_object();
    object.member(column_name_, value);
    object.end_object();

    HeapTupleData record = {};
    record.t_data = DatumGetHeapTupleHeader(populator_->function.call([&](FmgrInfo* function) {
        return FunctionCall2(function, populator_->blank_record, object.finish());
    }));
    Value result = null_value;
    result.value = heap_getattr(&record, 1, populator_->type, &result.isnull);
    return result;
}

} // namespace article_upsert
