#include "input/delete_marks.h"

namespace article_upsert {
namespace {

// Returns a scalar as text, or NULL for a null. Feeds write 1 and "1", or true and "true", for the
// same.
const char* marker_text(const JsonbValue& scalar) {
    switch (scalar.type) {
    case jbvString:
        return pnstrdup(scalar.val.string.val, scalar.val.string.len);
    case jbvNumeric:
        return numeric_normalize(scalar.val.numeric);
    case jbvBool:
        return scalar.val.boolean ? "true" : "false";
    default:
        Assert(scalar.type == jbvNull);
        return nullptr;
    }
}

bool is_among(const JsonbValue& field, std::span<const char*> marks) {
    if (field.type == jbvBinary)
        return false;
    const char* value = marker_text(field);
    return std::any_of(marks.begin(), marks.end(), [&](const char* mark) {
        return mark == nullptr || value == nullptr ? mark == value : strcmp(mark, value) == 0;
    });
}

// A live row has a blank here if it came from a CSV file, and false if the field is a flag.
bool has_value(const JsonbValue& field) {
    if (field.type == jbvNull || field.type == jbvBinary)
        return field.type == jbvBinary;

    constexpr const char* spaces = " \t\n\r\f\v";
    std::string_view text = marker_text(field);
    text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
    text.remove_suffix(text.size() - (text.find_last_not_of(spaces) + 1));
    bool flag = false;
    return !text.empty() && (!parse_bool_with_len(text.data(), text.size(), &flag) || flag);
}

// Returns the rule or option that needs the column written, or NULL.
const char* role_of(const Request& request, int column) {
    if (const RuleKind* rule = request.rules[column].kind; rule->has(RuleKind::follows_changes))
        return rule->name;
    if (std::any_of(request.keys().begin(), request.keys().end(),
                    [&](const Key& key) { return key.sources.has(column); }))
        return "keys";
    if (request.version_columns.has(column))
        return "version";
    return request.selecting.has(column) ? "scope" : nullptr;
}

void refuse_needed_column(const Request& request, int column, const char* field) {
    if (const char* role = role_of(request, column))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("column \"%s\" cannot be in both %s and delete_when", field, role),
                errhint("The field in delete_when is never written. Send the mark in a field of "
                        "its own."));
}

} // namespace

DeleteMarks::DeleteMarks(const DeleteOption& option) {
    if (option.values != nullptr)
        for_each_member(option.values, [&](std::string_view field, const JsonbValue& values) {
            add_marker(pnstrdup(field.data(), field.size()), values);
        });
    else if (*option.field != '\0')
        markers_.push_back({option.field, {}});

    if (markers_.empty())
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"delete_when\" must name a field"),
                errhint("Write {\"op\": \"d\"}, and give that field to the inputs that delete."));
}

void DeleteMarks::add_marker(const char* field, const JsonbValue& values) {
    Vector<const char*> texts;
    for_each_listed(values, [&](const JsonbValue& value) {
        if (value.type == jbvBinary)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("option \"delete_when\" cannot compare field \"%s\" with a JSON %s",
                           field, json_type_name(value)),
                    errhint("Give a string, number, boolean or null, or a list of those. For a "
                            "nested field, write a path: {\"value.op\": \"d\"}."));
        texts.push_back(marker_text(value));
    });
    if (texts.empty())
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"delete_when\" gives no value for field \"%s\"", field),
                errhint("List the values that mark a delete, or leave the option out."));
    markers_.push_back({field, elements(texts)});
}

void DeleteMarks::list_fields(Vector<ExtraField>& extras) const {
    for (const Marker& marker : markers_)
        extras.push_back({marker.field, "delete_when"});
}

void DeleteMarks::bind(const Request& request, const FieldMap& map) {
    for (Marker& marker : markers_) {
        marker.extra = map.find_extra(marker.field);
        if (int column = map.column_of(marker.field); column != no_column)
            refuse_needed_column(request, column, marker.field);
    }
}

bool DeleteMarks::mark_delete(std::span<const FieldValue> extras) {
    return std::all_of(markers_.begin(), markers_.end(), [&](Marker& marker) {
        if (extras[marker.extra].is_missing())
            return false;
        JsonbValue value = read(marker, extras[marker.extra]);
        return marker.values.empty() ? has_value(value) : is_among(value, marker.values);
    });
}

// A typed field is compared by its text. But as text, a JSON string would keep its quotes and a
// number its trailing zeros.
JsonbValue DeleteMarks::read(Marker& marker, const FieldValue& field) {
    if (field.form != FieldValue::Form::typed || field.is_null())
        return field.to_json();
    if (std::exchange(marker.last_type, field.typed.type.type) != field.typed.type.type)
        marker.base_type = getBaseType(marker.last_type);

    if (marker.base_type == JSONOID || marker.base_type == JSONBOID ||
        marker.base_type == NUMERICOID)
        return field.to_json();
    return FieldValue::of(to_text_(field), {TEXTOID, -1}).to_json();
}

} // namespace article_upsert
