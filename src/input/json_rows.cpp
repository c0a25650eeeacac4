#include "input/json_rows.h"

#include "catalog/names.h"
#include "input/convert_columns.h"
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

Value JsonRows::read_field(const JsonbValue& value, int column) {
    JsonConversion*& conversion = conversions_[column];
    if (conversion == nullptr)
        conversion = in_context(context_, [&] {
            return make<JsonConversion>(call_.table.column_name(column),
                                        call_.request.type_of_input(column));
        });
    return (*conversion)(value);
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
    convert_columns(call_, *given, [&](int column) {
        std::string_view name = call_.table.columns[column].name;
        JsonbValue value = {};
        getKeyJsonValueFromContainer(json_object(object), name.data(),
                                     static_cast<int>(name.size()), &value);
        row[column] = read_field(value, column);
    });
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
