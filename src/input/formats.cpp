// This file has every format. A new one is a function here, and a line in the table below them.
#include "input/formats.h"

#include "catalog/names.h"
#include "input/vetting.h"
#include "pg/spelling.h"

namespace article_upsert {

struct Format {
    const char* name;
    bool (*fits)(TypeShape::Kind);
    const char* fitting_types; // completes "Use the format on"
    FieldValue (*decode)(const Format&, const Column&, const JsonbValue&);
    int64 unit = 0; // for Unix time, in microseconds
};

namespace {

constexpr int64 unix_epoch = (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY;
constexpr int64 unix_year_1 = -62'135'596'800 * USECS_PER_SEC;
constexpr int64 unix_year_10000 = 253'402'300'800 * USECS_PER_SEC;

[[noreturn]] void report_other_form(int code, const Format& format, const Column& column,
                                    const JsonbValue& value, const char* expected) {
    ereport(ERROR, errcode(code),
            errmsg("column \"%s\" cannot take this JSON %s in format \"%s\"", column.name.data(),
                   json_type_name(value), format.name),
            errhint("Send %s, or take the column out of \"formats\".", expected));
}

Datum as_numeric(int64 number) {
    return NumericGetDatum(int64_to_numeric(number));
}

Datum read_number(const Format& format, const Column& column, const JsonbValue& value) {
    if (value.type == jbvNumeric)
        return NumericGetDatum(value.val.numeric);
    char* digits = value.type == jbvString ? text_of_json(value) : nullptr;
    if (digits == nullptr || !is_decimal(digits))
        report_other_form(ERRCODE_INVALID_DATETIME_FORMAT, format, column, value,
                          "a number or a string of digits");
    return DirectFunctionCall3(numeric_in, CStringGetDatum(digits), ObjectIdGetDatum(InvalidOid),
                               Int32GetDatum(-1));
}

FieldValue decode_unix_time(const Format& format, const Column& column, const JsonbValue& value) {
    Datum exact = DirectFunctionCall2(numeric_mul, read_number(format, column, value),
                                      as_numeric(format.unit));
    Datum micros = DirectFunctionCall2(numeric_round, exact, Int32GetDatum(0));
    if (DatumGetBool(DirectFunctionCall2(numeric_lt, micros, as_numeric(unix_year_1))) ||
        DatumGetBool(DirectFunctionCall2(numeric_ge, micros, as_numeric(unix_year_10000))))
        ereport(ERROR, errcode(ERRCODE_DATETIME_FIELD_OVERFLOW),
                errmsg("time for column \"%s\" in format \"%s\" is outside the years 1 to 9999",
                       column.name.data(), format.name),
                errhint("Check its unit. Today has 10 digits in \"unix_seconds\", 13 in "
                        "\"unix_millis\" and 16 in \"unix_micros\"."));

    // A timestamp with a time zone is stored as the one without that shows the time in UTC.
    Datum time =
        TimestampGetDatum(DatumGetInt64(DirectFunctionCall1(numeric_int8, micros)) + unix_epoch);
    Oid type = column.base.type;
    return FieldValue::of(
        value_of(type == DATEOID ? DirectFunctionCall1(timestamp_date, time) : time), {type, -1});
}

Datum read_string(const Format& format, const Column& column, const JsonbValue& value) {
    if (value.type != jbvString)
        report_other_form(ERRCODE_INVALID_TEXT_REPRESENTATION, format, column, value, "a string");
    return PointerGetDatum(cstring_to_text_with_len(value.val.string.val, value.val.string.len));
}

// The server knows these encodings by the same names.
FieldValue decode_bytes(const Format& format, const Column& column, const JsonbValue& value) {
    Datum bytes = DirectFunctionCall2(binary_decode, read_string(format, column, value),
                                      CStringGetTextDatum(format.name));
    return FieldValue::of(value_of(bytes), {BYTEAOID, -1});
}

FieldValue decode_json(const Format& format, const Column& column, const JsonbValue& value) {
    Datum string = read_string(format, column, value);
    // The column's own input function keeps the text of json as it is, and null as JSON null.
    if (column.base.type == JSONOID || column.base.type == JSONBOID)
        return FieldValue::of(value_of(string), {TEXTOID, -1});
    return FieldValue::of(json_value(DatumGetJsonbP(
        DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(string))))));
}

bool holds_time(TypeShape::Kind kind) {
    return kind == TypeShape::date;
}

bool holds_bytes(TypeShape::Kind kind) {
    return kind == TypeShape::bytes;
}

bool holds_document(TypeShape::Kind kind) {
    return kind == TypeShape::json || kind == TypeShape::array || kind == TypeShape::composite;
}

constexpr std::array<Format, 6> all_formats = {{
    {"unix_seconds", holds_time, "a timestamp or a date", decode_unix_time, USECS_PER_SEC},
    {"unix_millis", holds_time, "a timestamp or a date", decode_unix_time, 1000},
    {"unix_micros", holds_time, "a timestamp or a date", decode_unix_time, 1},
    {"base64", holds_bytes, "bytea", decode_bytes},
    {"hex", holds_bytes, "bytea", decode_bytes},
    {"json_text", holds_document, "json, jsonb, an array or a composite", decode_json},
}};

const Format& require_format(const char* column, const JsonbValue& choice) {
    std::string_view name = choice.type == jbvString ? json_text(choice) : "";
    for (const Format& format : all_formats)
        if (format.name == name)
            return format;

    Vector<const char*> names;
    for (const Format& format : all_formats)
        names.push_back(format.name);
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("unknown format for column \"%s\"", column),
            errhint("%s", choices_hint(name, elements(names))));
}

int formatted_column(const Table& table, const Options& options, std::string_view name) {
    if (JsonbValue column = {};
        find_column(table, name) == no_column && find_member(options.rename, name, &column))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("option \"formats\" names field \"%s\", which is no column of table \"%s\"",
                       pnstrdup(name.data(), name.size()), table.name),
                errhint("Name the column that it is renamed to: \"%s\".", text_of_json(column)));
    return require_column(table, name, "formats");
}

} // namespace

std::span<const Format*> read_formats(const Table& table, const Options& options) {
    std::span<const Format*> formats = make_array<const Format*>(table.width());
    for_each_member(options.formats, [&](std::string_view name, const JsonbValue& choice) {
        int column = formatted_column(table, options, name);
        const Format& format = require_format(table.column_name(column), choice);
        Oid type = table.columns[column].type;
        if (!format.fits(TypeShape::of(type).kind))
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("format \"%s\" does not fit column \"%s\" of table \"%s\"", format.name,
                           table.column_name(column), table.name),
                    errdetail("The column is of type %s.", format_type_be(type)),
                    errhint("Use the format on %s.", format.fitting_types));
        formats[column] = &format;
    });
    return formats;
}

FieldValue decode(const Format& format, const Column& column, const JsonbValue& value) {
    return value.type == jbvNull ? FieldValue::of(value) : format.decode(format, column, value);
}

} // namespace article_upsert
