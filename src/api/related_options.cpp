// The options "lookup" and "children", whose values have members of their own.
#include "api/option_values.h"
#include "api/options.h"
#include "pg/spelling.h"
#include "pg/errors.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

constexpr int max_depth = 8;

const char* copy_name(std::string_view name) {
    return pnstrdup(name.data(), name.size());
}

// Calls visit(name, members) for each member of an option that maps names to objects.
template <typename Visit>
void for_each_entry(const char* option, const char* example, const JsonbValue& value, Visit visit) {
    if (json_object(value) == nullptr)
        report_wrong_value(option, psprintf("an object such as %s", example), value);
    for_each_member(json_object(value), [&](std::string_view name, const JsonbValue& members) {
        if (json_object(members) == nullptr)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("option \"%s\" needs an object for \"%s\", not a JSON %s", option,
                           clipped_name(name), json_type_name(members)),
                    errhint("Write, for example, %s.", example));
        auto show_entry = [&] {
            errcontext("\"%s\" in option \"%s\"", clipped_name(name), option);
        };
        with_error_context(show_entry, [&] { visit(copy_name(name), json_object(members)); });
    });
}

const char* read_name(const char* member, const JsonbValue& value) {
    if (value.type != jbvString)
        report_wrong_value(member, "a name", value);
    return copy_name(json_text(value));
}

void require_member(bool is_given, const char* option, const char* member, const char* example) {
    if (!is_given)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"%s\" needs the member \"%s\"", option, member),
                errhint("Write, for example, %s.", example));
}

constexpr const char* lookup_example = R"({"customer_id": {"by": {"email": "customer"}}})";

void read_lookup_member(LookupOption& lookup, std::string_view name, const JsonbValue& value) {
    constexpr std::array members = {"by", "missing"};
    if (name == "missing")
        return read_value(lookup.missing, "missing", value);
    if (name != "by")
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("unknown member \"%s\" in option \"lookup\"", clipped_name(name)),
                errhint("%s", choices_hint(name, members)));

    if (json_object(value) == nullptr)
        report_wrong_value("by", R"(an object such as {"the column": "the field"})", value);
    for_each_member(json_object(value), [&](std::string_view column, const JsonbValue& field) {
        lookup.by.push_back({copy_name(column), read_name("by", field)});
    });
}

constexpr const char* children_example =
    R"({"lines": {"table": "order_lines", "keys": "order_id,sku"}})";

void read_children(Vector<ChildrenOption>& result, const JsonbValue& value, int depth);

void read_children_member(ChildrenOption& list, std::string_view name, const JsonbValue& value,
                          int depth) {
    constexpr std::array own = {"table", "keys", "via", "as", "position"};
    constexpr std::array refused = {"scope",    "within",  "max_rejects", "dry_run",
                                    "order_by", "results", "returning"};
    Options& options = *list.options;

    if (name == "table")
        list.table = read_name("table", value);
    else if (name == "keys")
        read_value(options.keys, "keys", value);
    else if (name == "via")
        list.via = read_name("via", value);
    else if (name == "as")
        options.element_field = read_name("as", value);
    else if (name == "position")
        list.position = read_name("position", value);
    else if (name == "children")
        read_children(options.children, value, depth + 1);
    else if (std::ranges::find(refused, name) != refused.end())
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"%s\" cannot be given for children", clipped_name(name)),
                errdetail("Their parent is their scope, and they stand or fall with it."));
    else
        read_json_option(options, name, value, own);
}

void read_children(Vector<ChildrenOption>& result, const JsonbValue& value, int depth) {
    for_each_entry(
        "children", children_example, value, [&](const char* field, JsonbContainer* members) {
            if (depth > max_depth)
                ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                        errmsg("children cannot be nested more than %d deep", max_depth));
            if (result.size() == max_lists)
                ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                        errmsg("a row cannot have more than %zu lists of children", max_lists));

            ChildrenOption list = {field, make<Options>(default_options(upsert_sync_function))};
            Options& options = *list.options;
            options.returning = {};
            for_each_member(members, [&](std::string_view name, const JsonbValue& member) {
                read_children_member(list, name, member, depth);
            });
            require_member(list.table != nullptr, "children", "table", children_example);
            if (!options.max_deletes.count && !options.max_deletes.percent)
                options.max_deletes.count = RowLimit{RowLimit::none};
            list.signature = request_signature(options);
            result.push_back(list);
        });
}

} // namespace

void read_value(Vector<LookupOption>& result, const char* option, const JsonbValue& value) {
    for_each_entry(option, lookup_example, value, [&](const char* column, JsonbContainer* members) {
        LookupOption& lookup = result.emplace_back(LookupOption{column});
        for_each_member(members, [&](std::string_view name, const JsonbValue& member) {
            read_lookup_member(lookup, name, member);
        });
        require_member(!lookup.by.empty(), option, "by", lookup_example);
    });
}

void read_value(Vector<ChildrenOption>& result, const char* /*option*/, const JsonbValue& value) {
    read_children(result, value, 1);
}

} // namespace article_upsert
