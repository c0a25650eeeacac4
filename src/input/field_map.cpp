#include "input/field_map.h"

#include "catalog/names.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

std::string_view renamed(const Options& options, std::string_view field) {
    JsonbValue name = {};
    bool is_renamed = find_member(options.rename, field, &name) && name.type == jbvString;
    return is_renamed ? json_text(name) : field;
}

} // namespace

int renamed_column(const Table& table, const Options& options, std::string_view field) {
    return find_column(table, renamed(options, field));
}

FieldMap::FieldMap(const Request& request, const Options& options,
                   std::span<const ExtraField> extras)
    : request_(request), options_(options) {
    for (const ExtraField& extra : extras)
        add_extra(extra);
    if (options.rename != nullptr)
        for_each_member(options.rename, [&](std::string_view field, const JsonbValue& name) {
            check_new_name(field, name);
            add_if_path(field);
        });
    for (const char* field : request.ignored_fields)
        add_if_path(field);

    for (Path& path : paths_) {
        path.meaning = resolve(path.name, "options");
        path.outer_column = resolve(path.outer, "options").column;
    }
}

void FieldMap::add_extra(const ExtraField& extra) {
    if (int known = find_extra(extra.name); known != no_extra) {
        extras_[known].is_written &= extra.is_written;
        return;
    }
    extras_.push_back(extra);
    add_if_path(extra.name);
}

void FieldMap::add_if_path(std::string_view name) {
    size_t dot = name.find('.');
    if (dot != std::string_view::npos &&
        std::none_of(paths_.begin(), paths_.end(),
                     [&](const Path& path) { return path.name == name; }))
        paths_.push_back({name, {name.data(), dot}});
}

void FieldMap::check_new_name(std::string_view field, const JsonbValue& name) const {
    if (name.type != jbvString)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"rename\" needs a column name for field \"%s\", not a JSON %s",
                       pnstrdup(field.data(), field.size()), json_type_name(name)),
                errhint("Write {\"createdAt\": \"created_at\"}. To drop a field, give it the rule "
                        "\"ignore\" in \"columns\"."));
    std::string_view column = json_text(name);
    if (find_extra(column) != no_extra || is_ignored(column))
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

int FieldMap::find_extra(std::string_view name) const {
    for (int extra = 0; extra < std::ssize(extras_); extra++)
        if (extras_[extra].name == name)
            return extra;
    return no_extra;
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

int FieldMap::column_of(std::string_view field) const {
    return renamed_column(request_.table, options_, field);
}

FieldMap::Meaning FieldMap::resolve(std::string_view field, const char* where) const {
    std::string_view name = options_.rename != nullptr ? renamed(options_, field) : field;
    int extra = no_extra;
    if (!extras_.empty()) {
        extra = find_extra(field);
        extra = extra != no_extra ? extra : find_extra(name);
        if (extra != no_extra && !extras_[extra].is_written)
            return {.extra = extra};
    }

    int column = find_column(request_.table, name);
    if (column == no_column && extra == no_extra && !may_drop(field, name))
        require_column(request_.table, name, where);
    if (column == no_column || request_.rules[column].kind->has(RuleKind::drops_field))
        return {.extra = extra};
    return {column, extra, !paths_.empty() && has_path_to(column, field)};
}

bool FieldMap::has_path_to(int column, std::string_view outer) const {
    return std::any_of(paths_.begin(), paths_.end(), [&](const Path& path) {
        return path.meaning.column == column && path.outer == outer;
    });
}

bool FieldMap::may_drop(std::string_view field, std::string_view name) const {
    Names order = options_.order_by;
    return drops_unknown_fields() || is_ignored(name) ||
           std::find(order.begin(), order.end(), field) != order.end() ||
           std::any_of(paths_.begin(), paths_.end(),
                       [&](const Path& path) { return path.outer == field; });
}

} // namespace article_upsert
