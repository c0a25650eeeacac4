#include "input/json_rows.h"

#include "catalog/names.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

constexpr const char* encoded_twice =
    "The document may have been encoded twice. Serialize it only once.";

Datum without_nulls(JsonbContainer* object) {
    JsonBuilder result;
    result.begin_object();
    for_each_member(object, [&](std::string_view name, const JsonbValue& value) {
        if (value.type != jbvNull)
            result.member(name, value);
    });
    result.end_object();
    return result.finish();
}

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

JsonRows::JsonRows(const Request& request, bool skip_nulls)
    : request_(request), skip_nulls_(skip_nulls),
      populate_record_(
          polymorphic_function(F_JSONB_POPULATE_RECORD, RECORDOID, {RECORDOID, JSONBOID})),
      blank_record_(make_record(request.input_type, make_null_row(request.input_type->natts))),
      values_(make_array<Datum>(request.input_type->natts)),
      nulls_(make_array<bool>(request.input_type->natts)) {}

Incoming JsonRows::convert(const JsonbValue& object) {
    require_json_object(object);
    const Table& table = request_.table;

    auto* given = make<ColumnSet>();
    bool skips_domain = false;
    for_each_member(json_object(object), [&](std::string_view name, const JsonbValue& value) {
        int column = require_column(table, name, "data");
        if (!skip_nulls_ || value.type != jbvNull)
            given->add(column);
        else
            skips_domain |= table.columns[column].type != table.columns[column].base.type;
    });

    // A domain may refuse the very null that is to be skipped.
    Datum fields = skips_domain
                       ? without_nulls(json_object(object))
                       : JsonbPGetDatum(JsonbValueToJsonb(const_cast<JsonbValue*>(&object)));
    HeapTupleData record = {};
    record.t_data = DatumGetHeapTupleHeader(FunctionCall2(populate_record_, blank_record_, fields));
    record.t_len = HeapTupleHeaderGetDatumLength(record.t_data);
    heap_deform_tuple(&record, request_.input_type, values_.data(), nulls_.data());
    pfree(DatumGetPointer(fields));

    Row row = make_null_row(table.width());
    for (int field = 0; int column : table.live) {
        row[column] = {values_[field], nulls_[field]};
        field++;
    }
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
        sink(count, [&](size_t i) { return convert(offered[i]); });
        left -= count;
    }
}

} // namespace article_upsert
