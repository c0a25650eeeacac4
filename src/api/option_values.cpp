#include "api/option_values.h"

#include "api/arguments.h"
#include "pg/json.h"
#include "pg/spelling.h"
#include "rules/rule_function.h"

namespace article_upsert {
namespace {

const char* string_of(const JsonbValue& string) {
    return pnstrdup(string.val.string.val, string.val.string.len);
}

RowLimit checked_limit(int64 rows, const char* option) {
    if (rows < RowLimit::none)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must be a number of rows, or -1 for no limit", option));
    return {rows};
}

// JavaScript makes {} of {tenant_id: undefined}, which must not pass for the whole table.
Names require_columns(Names columns, const char* option) {
    if (columns.empty())
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"%s\" must name a column", option),
                errhint("For the whole table, leave the option out."));
    return columns;
}

Datum value_of_argument(const Argument& argument) {
    return required_argument(argument.fcinfo, argument.position, argument.name);
}

// Of the released arguments that give columns, these two are of type text, and NULL for none.
bool is_single_name(const Argument& argument) {
    return strcmp(argument.name, "version") == 0 || strcmp(argument.name, "order_by") == 0;
}

// Returns whether the string would be a number, a boolean or an object without its quotes.
bool is_quoted_json(std::string_view text) {
    return text == "true" || text == "false" || text.starts_with('{') ||
           (!text.empty() && text.find_first_not_of("-0123456789") == std::string_view::npos);
}

// Reads {"function": "int4or"}.
const FunctionChoice* read_function(std::string_view column, JsonbContainer* rule) {
    JsonbValue name = {};
    if (JsonContainerSize(rule) != 1 || !find_member(rule, "function", &name) ||
        name.type != jbvString)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the rule for \"%s\" is an object, but not one that names a function",
                   clipped_name(column)),
            errhint("Write {\"function\": \"its_name\"}, or the name of a rule such as \"add\"."));
    return find_rule_function(string_of(name));
}

} // namespace

void report_wrong_value(const char* option, const char* expected, const JsonbValue& value) {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
        errmsg("option \"%s\" must be %s, not a JSON %s", option, expected, json_type_name(value)),
        value.type == jbvNull ? errhint("For the default, leave the option out.")
        : value.type == jbvString && is_quoted_json(json_text(value))
            ? errhint("Write the value without quotes around it.")
            : 0);
}

const char* clipped_name(std::string_view name) {
    return pnstrdup(name.data(),
                    pg_mbcliplen(name.data(), static_cast<int>(name.size()), 2 * NAMEDATALEN));
}

void read_value(bool& result, const char* option, const JsonbValue& value) {
    if (value.type != jbvBool)
        report_wrong_value(option, "true or false", value);
    result = value.val.boolean;
}

void read_value(RowLimit& result, const char* option, const JsonbValue& value) {
    if (value.type != jbvNumeric)
        report_wrong_value(option, "a number of rows", value);

    const char* digits = numeric_normalize(value.val.numeric);
    char* end = nullptr;
    int64 rows = strtoll(digits, &end, 10); // a number that is too large is as good as the largest
    result = checked_limit(*end == '\0' ? rows : PG_INT64_MIN, option);
}

void read_value(DeleteLimit& result, const char* option, const JsonbValue& value) {
    if (value.type != jbvString)
        return read_value(result.count.emplace(), option, value);

    const char* text = string_of(value);
    char* end = nullptr;
    double percent = strtod(text, &end);
    if (end != text + strspn(text, "0123456789.") || end == text || strcmp(end, "%") != 0 ||
        percent > 100)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("invalid value \"%s\" for option \"%s\"", clipped_name(text), option),
                errhint("Write a number of rows without quotes, a share from \"0%%\" to "
                        "\"100%%\", or -1 for no limit."));
    result.percent = percent;
}

void read_value(DeleteOption& result, const char* option, const JsonbValue& value) {
    if (value.type == jbvString)
        result.field = string_of(value);
    else
        result.values = json_object(value);
    if (!result.is_given())
        report_wrong_value(option, "the name of a field, or an object such as {\"op\": \"d\"}",
                           value);
    // An object that was encoded twice would pass for a field that no input has.
    if (result.field != nullptr && *result.field == '{')
        report_wrong_value(option, "an object here", value);
}

void read_value(ScopeOption& result, const char* option, const JsonbValue& value) {
    read_value(result.values, option, value);
    Vector<const char*> columns;
    for_each_member(result.values, [&](std::string_view name, const JsonbValue& /*unused*/) {
        columns.push_back(pnstrdup(name.data(), name.size()));
    });
    result.columns = require_columns(elements(columns), option);
}

void read_value(WithinOption& result, const char* option, const JsonbValue& value) {
    read_value(result.columns, option, value);
    require_columns(result.columns, option);
}

void read_value(const char*& result, const char* option, const JsonbValue& value) {
    if (value.type != jbvString && json_array(value) == nullptr)
        report_wrong_value(option, "a column name", value);
    Names names;
    read_value(names, option, value);
    if (names.size() != 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"%s\" must name one column", option));
    result = names.front();
}

void read_value(Names& result, const char* option, const JsonbValue& value) {
    Vector<const char*> names;
    for_each_listed(value, [&](const JsonbValue& name) {
        if (name.type != jbvString)
            report_wrong_value(option, "a column name or a list of them", name);
        names.push_back(string_of(name));
    });
    result = elements(names);
}

void read_value(JsonbContainer*& result, const char* option, const JsonbValue& value) {
    result = json_object(value);
    if (result == nullptr)
        report_wrong_value(option, "an object such as {\"name\": \"value\"}", value);
}

void read_value(Vector<RuleChoice>& result, const char* option, const JsonbValue& value) {
    JsonbContainer* object = nullptr;
    read_value(object, option, value);
    for_each_member(object, [&](std::string_view column, const JsonbValue& rule) {
        const char* name = pnstrdup(column.data(), column.size());
        if (JsonbContainer* function = json_object(rule))
            return result.push_back({name, nullptr, read_function(column, function)});
        if (rule.type != jbvString)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("option \"%s\" needs the name of a rule for \"%s\", not a JSON %s",
                           option, clipped_name(column), json_type_name(rule)),
                    errhint("Write each column with its rule: {\"hits\": \"add\", \"seen\": "
                            "\"greatest\"}."));
        result.push_back({name, clipped_name(json_text(rule))});
    });
}

size_t read_choice(Names names, const char* option, const JsonbValue& value) {
    std::string_view text = value.type == jbvString ? json_text(value) : "";
    auto found = std::find(names.begin(), names.end(), text);
    if (found == names.end())
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                value.type == jbvString
                    ? errmsg("unknown value \"%s\" for option \"%s\"", clipped_name(text), option)
                    : errmsg("option \"%s\" must be a string, not a JSON %s", option,
                             json_type_name(value)),
                errhint("%s", choices_hint(text, names)));
    return found - names.begin();
}

void read_value(bool& result, const Argument& argument) {
    result = DatumGetBool(value_of_argument(argument));
}

void read_value(RowLimit& result, const Argument& argument) {
    result = checked_limit(DatumGetInt64(value_of_argument(argument)), argument.name);
}

void read_value(Names& result, const Argument& argument) {
    if (is_single_name(argument)) {
        if (NullableDatum name = argument.fcinfo->args[argument.position]; !name.isnull)
            result = make_array<const char*>(1, TextDatumGetCString(name.value));
        return;
    }

    ArrayType* array = DatumGetArrayTypeP(value_of_argument(argument));
    result = {};
    if (ARR_NDIM(array) == 0)
        return;
    if (ARR_NDIM(array) > 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must be a one-dimensional array", argument.name),
                strcmp(argument.name, "keys") == 0
                    ? errhint("Write a composite key as one quoted entry: '{\"a,b\"}'.")
                    : 0);
    if (array_contains_nulls(array))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("%s must not contain nulls", argument.name));

    Datum* texts = nullptr;
    int count = 0;
    deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &texts, nullptr, &count);
    std::span<const char*> names = make_array<const char*>(count);
    for (int i = 0; i < count; i++)
        names[i] = TextDatumGetCString(texts[i]);
    result = names;
}

void read_value(Vector<RuleChoice>& result, const Argument& argument) {
    Names columns;
    read_value(columns, argument);
    for (const char* column : columns)
        result.push_back({column, argument.name});
}

// A byte says whether a name follows, so no list can pass for the start of another.
void sign(const char* name, StringInfo bytes) {
    sign(name != nullptr, bytes);
    if (name != nullptr)
        appendBinaryStringInfo(bytes, name, static_cast<int>(strlen(name)) + 1);
}

void sign(Names names, StringInfo bytes) {
    for (const char* name : names)
        sign(name, bytes);
    sign(false, bytes);
}

void sign(const ScopeOption& scope, StringInfo bytes) {
    sign(scope.columns, bytes);
}

void sign(const WithinOption& within, StringInfo bytes) {
    sign(within.columns, bytes);
}

void sign(const Vector<RuleChoice>& choices, StringInfo bytes) {
    for (const RuleChoice& choice : choices) {
        sign(choice.column, bytes);
        sign(choice.rule, bytes);
        if (choice.function == nullptr)
            continue;
        for (Oid candidate : choice.function->candidates)
            appendStringInfo(bytes, "%u ", candidate);
        sign(false, bytes);
    }
    sign(false, bytes);
}

} // namespace article_upsert
