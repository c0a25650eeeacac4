#include "input/json_rows.h"

#include "catalog/names.h"
#include "input/conversion.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

constexpr const char* encoded_twice =
    "The document may have been encoded twice. Serialize it only once.";

} // namespace

void require_json_object(const JsonbValue& value) {
    if (json_object(value) == nullptr)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a row must be a JSON object, not a JSON %s", json_type_name(value)),
                value.type == jbvString ? errhint("%s", encoded_twice)
                : value.type == jbvBinary
                    ? errhint("upsert_row takes one object, and upsert_rows an array of objects.")
                    : 0);
}

void require_json_array(Jsonb* document) {
    if (JB_ROOT_IS_ARRAY(document) && !JB_ROOT_IS_SCALAR(document))
        return;

    JsonbValue value = json_value(document);
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("data must be a JSON array, not a JSON %s", json_type_name(value)),
            errhint("%s", value.type == jbvString
                              ? encoded_twice
                              : "For one object, call upsert_row. From JavaScript, bind "
                                "JSON.stringify(rows) and not the array itself."));
}

// jsonb_populate_record for a record of one column. For a whole row it would not say which value
// is bad, and would check absent ones against their domains.
struct JsonRows::FieldReader {
    TupleDesc type = CreateTemplateTupleDesc(1);
    FmgrInfo* populate =
        polymorphic_function(F_JSONB_POPULATE_RECORD, RECORDOID, {RECORDOID, JSONBOID});
    Datum blank_record = 0;

    FieldReader(const char* name, SqlType column) {
        TupleDescInitEntry(type, 1, name, column.type, column.typmod, 0);
        blank_record = make_record(BlessTupleDesc(type), {&null_value, 1});
    }
};

Value JsonRows::read_field(Datum object, int column) {
    FieldReader*& reader = readers_[column];
    if (reader == nullptr)
        reader = in_context(context_, [&] {
            return make<FieldReader>(call_.table.column_name(column),
                                     call_.request.type_of_input(column));
        });

    HeapTupleData record = {};
    record.t_data =
        DatumGetHeapTupleHeader(FunctionCall2(reader->populate, reader->blank_record, object));
    Value value = null_value;
    value.value = heap_getattr(&record, 1, reader->type, &value.isnull);
    return value;
}

InputRow JsonRows::convert(const JsonbValue& object) {
    require_json_object(object);
    auto* given = make<ColumnSet>();
    for_each_member(json_object(object), [&](std::string_view name, const JsonbValue& value) {
        int column = require_column(call_.table, name, "data");
        if (!skip_nulls_ || value.type != jbvNull)
            given->add(column);
    });

    Row row = make_null_row(call_.table.width());
    Jsonb* fields = JsonbValueToJsonb(const_cast<JsonbValue*>(&object));
    convert_columns(call_, *given,
                    [&](int column) { row[column] = read_field(JsonbPGetDatum(fields), column); });
    pfree(fields);
    return {row, given};
}

void JsonRows::offer_elements(Jsonb* array, RowSink sink) {
    std::span<JsonbValue> offered = make_array<JsonbValue>(rows_per_offer);
    JsonbIterator* iterator = JsonbIteratorInit(&array->root);
    JsonbIteratorNext(&iterator, offered.data(), true); // the start of the array

    for (size_t left = JB_ROOT_COUNT(array); left > 0;) {
        size_t count = std::min(left, offered.size());
        for (JsonbValue& element : offered.first(count))
            JsonbIteratorNext(&iterator, &element, true);
        left -= count;
        sink(
            count, [&](size_t i) { return convert(offered[i]); }, left == 0);
    }
}

} // namespace article_upsert
