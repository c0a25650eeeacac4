#include "input/vetting.h"

#include "pg/json.h"
#include "pg/row.h"

namespace article_upsert {
namespace {

// These loops beat strspn, which takes longer to set itself up than a value takes to read.
bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

size_t count_digits(const char* text) {
    size_t count = 0;
    while (is_digit(text[count]))
        count++;
    return count;
}

char* skip_spaces(char* text) {
    while (*text == ' ' || *text == '\t' || *text == '\n' || *text == '\r')
        text++;
    return text;
}

// This describes text that is one decimal number, such as " -12.50".
struct Decimal {
    size_t whole_digits;
    char* point; // NULL if there is none
    size_t decimals;

    bool is_whole() const { return point == nullptr || strspn(point + 1, "0") == decimals; }
};

std::optional<Decimal> parse_decimal(char* text) {
    text = skip_spaces(text);
    text += *text == '-' || *text == '+';
    Decimal number = {count_digits(text), nullptr, 0};
    text += number.whole_digits;
    if (*text == '.') {
        number.point = text++;
        number.decimals = count_digits(text);
        text += number.decimals;
    }
    if (number.whole_digits == 0 || *skip_spaces(text) != '\0')
        return {};
    return number;
}

template <typename Visit>
void for_each_non_null(Datum array, Visit visit) {
    ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(array), 0, nullptr);
    for (NullableDatum element = null_value;
         array_iterate(iterator, &element.value, &element.isnull);) {
        CHECK_FOR_INTERRUPTS();
        if (!element.isnull)
            visit(element.value);
    }
}

[[noreturn]] void refuse_fraction(const char* column) {
    ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
            errmsg("column \"%s\" cannot take a fraction as an integer", column),
            errhint("Send a whole number. Round it first, if that is what you mean."));
}

// Turns "12.0" into "12". An exponent is left to fail: 1.23457E+11 is what a spreadsheet makes of
// a long id.
char* integer_text(const char* column, char* text, bool may_group_thousands) {
    std::optional<Decimal> number = strchr(text, '.') ? parse_decimal(text) : std::nullopt;
    if (!number)
        return text;
    if (may_group_thousands && number->whole_digits <= 3 && number->decimals == 3)
        ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
                errmsg("column \"%s\" cannot take an integer whose point may separate thousands",
                       column),
                errhint("Send a whole number without a point."));
    if (!number->is_whole())
        refuse_fraction(column);
    return pnstrdup(text, number->point - text);
}

// The server reads a run of digits as a day, a month, and a year of any length. Nine in a row are
// no real date, and only the fraction of a second has as many.
bool has_long_number(const char* text) {
    constexpr size_t long_run = 9;
    // Any such run covers one of the places that this looks at.
    for (size_t length = strlen(text), i = long_run - 1; i < length; i += long_run) {
        if (!is_digit(text[i]))
            continue;
        size_t start = i;
        while (start > 0 && is_digit(text[start - 1]))
            start--;
        i += count_digits(text + i);
        if (i - start >= long_run && (start == 0 || text[start - 1] != '.'))
            return true;
    }
    return false;
}

// A number alone is a date as YYMMDD, YYYYMMDD or YYYY.DDD. The server would also take 1260101
// for the year 126, and a spreadsheet's 45000.125 for the year 45000.
bool is_number_but_no_date(char* text) {
    std::optional<Decimal> number = parse_decimal(text);
    return number &&
           (number->point != nullptr ? number->whole_digits > 4 : number->whole_digits == 7);
}

// Has the server split the literal of a composite into its fields, as C strings.
Row split_record(char* literal, size_t width) {
    TupleDesc type = make_row_type(make_array<AttributeDefinition>(width, {"", CSTRINGOID}));
    HeapTupleHeader record = DatumGetHeapTupleHeader(
        OidInputFunctionCall(F_RECORD_IN, literal, RECORDOID, BlessTupleDesc(type)->tdtypmod));

    Row fields = make_null_row(width);
    for (size_t i = 0; i < width; i++)
        fields[i].value =
            GetAttributeByNum(record, static_cast<AttrNumber>(i + 1), &fields[i].isnull);
    return fields;
}

// Of the numbers, only YYYYMMDD is plainly a date. 100101 may as well be a count of days, and 1230
// one of seconds.
bool is_compact_date(char* number, const TypeShape& target) {
    std::optional<Decimal> decimal = parse_decimal(number);
    return target.kind != TypeShape::time && decimal && decimal->whole_digits == 8 &&
           decimal->point == nullptr;
}

[[noreturn]] void refuse_number_as_date(const char* column, const TypeShape& target) {
    ereport(ERROR, errcode(ERRCODE_DATETIME_FIELD_OVERFLOW),
            errmsg("column \"%s\" cannot take a number as a date or time", column),
            target.kind == TypeShape::time
                ? errhint("Send a string such as \"12:30:00\".")
                : errhint("Send a string such as \"2026-01-31T12:00:00Z\". For Unix time, give "
                          "upsert the option \"formats\": {\"%s\": \"unix_seconds\"}, or "
                          "\"unix_millis\". Elsewhere, convert it with to_timestamp.",
                          column));
}

// "is_number" says that the caller sent the text as a number, or as an array of numbers.
void refuse_numbers_as_dates(const char* column, char* text, const TypeShape& target,
                             bool is_number) {
    if (!target.has_dates)
        return;
    if (!target.parts.empty())
        for_each_part_of_literal(text, target, [&](char* part, const TypeShape& shape) {
            refuse_numbers_as_dates(column, part, shape, is_number);
        });
    else if (is_number ? !is_compact_date(text, target)
                       : has_long_number(text) || is_number_but_no_date(text))
        refuse_number_as_date(column, target);
}

// Returns a hint at what to send instead, if the type would make nonsense of the text of this JSON
// value, which is not a string. Many types read such text well: a range or a vector takes [1, 2].
const char* hint_for_wrong_form(const JsonbValue& value, TypeShape::Kind kind) {
    bool is_container = value.type == jbvBinary;
    if (kind == TypeShape::bytes)
        return R"(Send the bytes as a string in hex, such as "\\x0102" in JSON.)";
    if (kind == TypeShape::hstore)
        return R"(Send a string of pairs, such as "size=>L, color=>red".)";
    if (kind == TypeShape::interval && is_container)
        return R"(Send a string such as "1 day 2 hours" or "P1DT2H".)";
    if (kind == TypeShape::text_search && is_container)
        return "Send the words as one string.";
    if (kind == TypeShape::date && json_object(value) != nullptr)
        return R"(Send a string such as "2026-01-31T12:00:00Z".)";
    return nullptr;
}

JsonbValue vet_elements(const char* column, JsonbContainer* array, const TypeShape& target) {
    const TypeShape& part = starts_with_json_array(array) ? target : target.element();
    JsonBuilder result;
    result.begin_array();
    for_each_element(
        array, [&](const JsonbValue& element) { result.element(vet_json(column, element, part)); });
    result.end_array();
    return json_value(DatumGetJsonbP(result.finish()));
}

JsonbValue vet_fields(const char* column, JsonbContainer* object, const TypeShape& target) {
    JsonBuilder result;
    result.begin_object();
    for (const TypeShape& field : target.parts)
        if (JsonbValue* value = getKeyJsonValueFromContainer(
                object, field.field_name, static_cast<int>(strlen(field.field_name)), nullptr))
            result.member(field.field_name, vet_json(column, *value, field));
    result.end_object();
    return json_value(DatumGetJsonbP(result.finish()));
}

} // namespace

char* vet_text(const char* column, char* text, const TypeShape& target, bool is_number) {
    if (target.kind == TypeShape::integer)
        return integer_text(column, text, true);
    refuse_numbers_as_dates(column, text, target, is_number);
    return text;
}

JsonbValue vet_json(const char* column, const JsonbValue& value, const TypeShape& target) {
    if (!target.needs_vetting || value.type == jbvNull)
        return value;
    check_stack_depth();

    if (value.type == jbvString)
        return json_string(vet_text(column, text_of_json(value), target));
    if (target.kind == TypeShape::array && json_array(value) != nullptr)
        return vet_elements(column, value.val.binary.data, target);
    if (target.kind == TypeShape::composite && json_object(value) != nullptr)
        return vet_fields(column, value.val.binary.data, target);

    if (value.type == jbvNumeric && target.kind == TypeShape::integer)
        return json_string(integer_text(column, text_of_json(value), false));
    // Where lc_monetary has a decimal comma, the text 12.5 is read as 125.
    if (value.type == jbvNumeric && target.kind == TypeShape::money)
        return json_string(to_cstring(
            DirectFunctionCall1(numeric_cash, NumericGetDatum(value.val.numeric)), MONEYOID));

    if (const char* hint = hint_for_wrong_form(value, target.kind))
        ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
                errmsg("column \"%s\" cannot take a JSON %s as %s", column, json_type_name(value),
                       format_type_be(target.type)),
                errhint("%s", hint));
    // The text of [20260101, 20260102] is that of a range.
    if (target.kind == TypeShape::date_range && json_array(value) != nullptr)
        for_each_element(value.val.binary.data, [&](const JsonbValue& bound) {
            if (bound.type == jbvNumeric)
                refuse_numbers_as_dates(column, text_of_json(bound), target, true);
        });
    if (target.parts.empty())
        refuse_numbers_as_dates(column, text_of_json(value), target, value.type == jbvNumeric);
    return value;
}

void refuse_fractions(const char* column, Datum value, const TypeShape& source) {
    if (source.kind == TypeShape::array) {
        for_each_non_null(value,
                          [&](Datum part) { refuse_fractions(column, part, source.element()); });
        return;
    }

    // NaN equals itself in these comparisons, and is left for the cast to refuse.
    if (source.type == FLOAT4OID)
        value = Float8GetDatum(DatumGetFloat4(value));
    Datum is_whole =
        source.type == NUMERICOID
            ? DirectFunctionCall2(numeric_eq, value, DirectFunctionCall1(numeric_floor, value))
            : DirectFunctionCall2(float8eq, value, DirectFunctionCall1(dfloor, value));
    if (!DatumGetBool(is_whole))
        refuse_fraction(column);
}

void refuse_as_bytes(const char* column, Oid source) {
    ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
            errmsg("column \"%s\" cannot take a value of type %s as bytea", column,
                   format_type_be(source)),
            errhint(R"(Send bytea, or text in hex such as '\x0102'.)"));
}

bool is_decimal(char* text) {
    return parse_decimal(text).has_value();
}

void for_each_part_of_literal(char* literal, const TypeShape& shape,
                              FunctionRef<void(char* part, const TypeShape&)> visit) {
    if (shape.kind == TypeShape::array) {
        for_each_non_null(OidInputFunctionCall(F_ARRAY_IN, literal, CSTRINGOID, -1),
                          [&](Datum part) { visit(DatumGetCString(part), shape.element()); });
        return;
    }
    Row fields = split_record(literal, shape.parts.size());
    for (size_t i = 0; i < fields.size(); i++)
        if (!fields[i].isnull)
            visit(DatumGetCString(fields[i].value), shape.parts[i]);
}

char* text_of_json(const JsonbValue& value) {
    switch (value.type) {
    case jbvString:
        return pnstrdup(value.val.string.val, value.val.string.len);
    case jbvNumeric:
        return DatumGetCString(
            DirectFunctionCall1(numeric_out, NumericGetDatum(value.val.numeric)));
    case jbvBool:
        return pstrdup(value.val.boolean ? "true" : "false");
    case jbvBinary:
        return JsonbToCString(nullptr, value.val.binary.data, value.val.binary.len);
    default:
        elog(ERROR, "unexpected jsonb type: %d", static_cast<int>(value.type));
    }
}

} // namespace article_upsert
