#include "input/json_conversion.h"

#include "input/vetting.h"
#include "pg/evaluator.h"
#include "pg/json.h"

namespace article_upsert {

// This calls jsonb_populate_record for a record of one column. For a whole row it would not say
// which value is bad, and would check absent ones against their domains.
struct JsonConversion::Populator {
    TupleDesc type;
    StatefulFunction function{
        polymorphic_function(F_JSONB_POPULATE_RECORD, RECORDOID, {RECORDOID, JSONBOID})};
    Datum blank_record = 0;

    Populator(const char* name, SqlType column)
        : type(make_row_type({name, column.type, column.typmod})) {
        blank_record = make_record(BlessTupleDesc(type), {&null_value, 1});
    }
};

JsonConversion::JsonConversion(const char* column_name, SqlType target)
    : column_name_(column_name), target_(target), shape_(TypeShape::of(target.type)),
      input_(target) {}

NullableDatum JsonConversion::operator()(const JsonbValue& value) {
    if (value.type == jbvNull)
        return input_(nullptr);
    if (target_.type == JSONBOID)
        return value_of(JsonbPGetDatum(JsonbValueToJsonb(const_cast<JsonbValue*>(&value))));
    if (shape_.kind == TypeShape::json)
        return populate(value);

    // The most common values take a shortcut.
    if (value.type == jbvString && target_.type == TEXTOID)
        return value_of(
            PointerGetDatum(cstring_to_text_with_len(value.val.string.val, value.val.string.len)));
    if (value.type == jbvNumeric && target_.type == NUMERICOID && target_.typmod < 0)
        return value_of(datumCopy(NumericGetDatum(value.val.numeric), false, -1));
    if (shape_.kind == TypeShape::array && shape_.type == target_.type &&
        json_array(value) != nullptr && !starts_with_json_array(value.val.binary.data))
        return convert_elements(value.val.binary.data);

    if (value.type == jbvString)
        return input_(vet_text(column_name_, text_of_json(value), shape_));
    JsonbValue vetted = vet_json(column_name_, value, shape_);
    if (shape_.kind == TypeShape::array || shape_.kind == TypeShape::composite)
        return populate(vetted);
    return input_(text_of_json(vetted));
}

// Converts an array of one dimension.
NullableDatum JsonConversion::convert_elements(JsonbContainer* array) {
    if (element_ == nullptr)
        element_ = in_context(context_, [&] {
            return make<JsonConversion>(column_name_,
                                        SqlType{get_element_type(target_.type), target_.typmod});
        });

    Oid type = element_->target_.type;
    ArrayBuildState* result = initArrayResult(type, CurrentMemoryContext, false);
    for_each_element(array, [&](const JsonbValue& element) {
        NullableDatum value = (*element_)(element);
        accumArrayResult(result, value.value, value.isnull, type, CurrentMemoryContext);
    });
    return value_of(makeArrayResult(result, CurrentMemoryContext));
}

NullableDatum JsonConversion::populate(const JsonbValue& value) {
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
    NullableDatum result = null_value;
    result.value = heap_getattr(&record, 1, populator_->type, &result.isnull);
    return result;
}

} // namespace article_upsert
