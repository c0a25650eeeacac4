#include "input/field_map.h"

#include "catalog/names.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

// A scalar as text, or NULL for a null. Feeds write 1 and "1", or true and "true", for the same.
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

} // namespace

FieldMap::FieldMap(const Request& request, const Options& options)
    : request_(request), options_(options) {
    if (options.delete_when != nullptr && JsonContainerSize(options.delete_when) == 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"delete_when\" must name a field"),
                errhint("Write {\"op\": \"d\"}, and give that field to the inputs that delete."));
    if (options.delete_when != nullptr)
        for_each_member(options.delete_when, [&](std::string_view field, const JsonbValue& values) {
            add_marker(field, values);
        });
    if (options.rename != nullptr)
        for_each_member(options.rename, [&](std::string_view field, const JsonbValue& name) {
            check_new_name(field, name);
        });
}

void FieldMap::add_marker(std::string_view field, const JsonbValue& values) {
    const char* name = pnstrdup(field.data(), field.size());
    Vector<const char*> texts;
    for_each_listed(values, [&](const JsonbValue& value) {
        if (value.type == jbvBinary)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("option \"delete_when\" cannot compare field \"%s\" with a JSON %s",
                           name, json_type_name(value)),
                    errhint("Give a string, number, boolean or null, or a list of those."));
        texts.push_back(marker_text(value));
    });
    if (texts.empty())
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"delete_when\" gives no value for field \"%s\"", name),
                errhint("List the values that mark a delete, or leave the option out."));
    markers_.push_back({field, elements(texts)});

    int column = find_column(request_.table, renamed(field));
    if (column == no_column)
        return;
    auto needs_column = [&](const Key& key) { return key.sources.has(column); };
    const RuleKind* rule = request_.rules[column].kind;
    bool has_rule = rule->has(RuleKind::follows_changes);
    bool in_keys = std::any_of(request_.keys().begin(), request_.keys().end(), needs_column);
    if (has_rule || in_keys || request_.version_columns.has(column))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("column \"%s\" cannot be in both %s and delete_when", name,
                       has_rule  ? rule->name
                       : in_keys ? "keys"
                                 : "version"),
                errhint("The field in delete_when is never written. Send the mark in a field of "
                        "its own."));
}

void FieldMap::check_new_name(std::string_view field, const JsonbValue& name) const {
    if (name.type != jbvString)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"rename\" needs a column name for field \"%s\", not a JSON %s",
                       pnstrdup(field.data(), field.size()), json_type_name(name)),
                errhint("Write {\"createdAt\": \"created_at\"}. To drop a field, give it the rule "
                        "\"ignore\" in \"columns\"."));
    std::string_view column = json_text(name);
    if (find_marker(column) != no_marker || is_ignored(column))
        return;

    const Table& table = request_.table;
    int reversed = find_column(table, field);
    if (reversed != no_column && find_column(table, column) == no_column)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("option \"rename\" maps column \"%s\" to a name that is no column of table "
                       "\"%s\"",
                       table.column_name(reversed), table.name),
                errhint("Write the field first, and then its column: {\"the field\": \"%s\"}.",
                        table.column_name(reversed)));
    require_column(table, column, "rename");
}

std::string_view FieldMap::renamed(std::string_view field) const {
    JsonbValue name = {};
    bool is_renamed = find_member(options_.rename, field, &name) && name.type == jbvString;
    return is_renamed ? json_text(name) : field;
}

int FieldMap::find_marker(std::string_view field) const {
    for (int marker = 0; marker < marker_count(); marker++)
        if (markers_[marker].field == field)
            return marker;
    return no_marker;
}

bool FieldMap::is_ignored(std::string_view field) const {
    return std::find(request_.ignored_fields.begin(), request_.ignored_fields.end(), field) !=
           request_.ignored_fields.end();
}

bool FieldMap::drops_unknown_fields() const {
    return request_.ignores_other_fields || options_.unknown_fields == UnknownFields::ignore;
}

void FieldMap::warn_of_unused_renames(const ColumnSet& given, const char* where) const {
    if (!drops_unknown_fields())
        return;
    for_each_member(options_.rename, [&](std::string_view field, const JsonbValue& /*unused*/) {
        int column = resolve(field, where).column;
        if (column != no_column && !given.has(column))
            ereport(WARNING,
                    errmsg("option \"rename\" names field \"%s\", which %s lacks",
                           pnstrdup(field.data(), field.size()), where),
                    errdetail("No input gives column \"%s\".", request_.table.column_name(column)),
                    errhint("Check its spelling. Names are case-sensitive."));
    });
}

bool FieldMap::is_column(std::string_view field) const {
    return find_column(request_.table, renamed(field)) != no_column;
}

FieldMap::Meaning FieldMap::resolve(std::string_view field, const char* where) const {
    std::string_view name = renamed(field);
    for (std::string_view either : {field, name})
        if (int marker = find_marker(either); marker != no_marker)
            return {.marker = marker};

    if (int column = find_column(request_.table, name); column != no_column)
        return {request_.rules[column].kind->has(RuleKind::drops_field) ? no_column : column};

    bool gives_order = std::find(options_.order_by.begin(), options_.order_by.end(), field) !=
                       options_.order_by.end();
    if (!gives_order && !is_ignored(name) && !drops_unknown_fields())
        require_column(request_.table, name, where);
    return {};
}

bool FieldMap::marks_delete(int marker, const JsonbValue& field) const {
    if (field.type == jbvBinary)
        return false;
    const char* value = marker_text(field);
    std::span<const char*> marks = markers_[marker].values;
    return std::any_of(marks.begin(), marks.end(), [&](const char* mark) {
        return mark == nullptr || value == nullptr ? mark == value : strcmp(mark, value) == 0;
    });
}

} // namespace article_upsert
