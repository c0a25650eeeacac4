#include "input/filter_option.h"

#include "catalog/names.h"
#include "input/json_conversion.h"
#include "pg/errors.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

// A text column would take {"not": "closed"} for a value, and no row would ever pass.
void refuse_operator(const Column& column, const JsonbValue& value, const char* option_name) {
    if (json_object(value) == nullptr)
        return;
    TypeShape::Kind kind = TypeShape::of(column.type).kind;
    if (kind != TypeShape::json && kind != TypeShape::composite)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("option \"%s\" cannot compare column \"%s\" with a JSON object", option_name,
                   column.name.data()),
            errhint("It tests only for equality. Give a value or a list of them: in \"only_if\" "
                    "those that the column must have, and in \"unless\" those that it must not."));
}

// Reads an option such as {"locked": false, "status": ["new", "open"]}.
void read_filter(const Table& table, JsonbContainer* option, const char* option_name,
                 ColumnFilter& filter) {
    for_each_member(option, [&](std::string_view field, const JsonbValue& listed) {
        int column = require_column(table, field, option_name);
        const char* name = table.column_name(column);
        // Rounded to the column's precision, a value could match what it does not equal.
        JsonConversion convert(name, {table.columns[column].base.type, -1});

        Vector<NullableDatum> values;
        with_error_context([&] { errcontext("value for column \"%s\" in %s", name, option_name); },
                           [&] {
                               for_each_listed(listed, [&](const JsonbValue& value) {
                                   refuse_operator(table.columns[column], value, option_name);
                                   values.push_back(convert(value));
                               });
                           });
        filter.require(table, column, elements(values));
    });
}

} // namespace

void read_conditions(const Table& table, const Options& options, ColumnFilter& filter) {
    if (options.only_if != nullptr)
        read_filter(table, options.only_if, "only_if", filter);
    if (options.unless == nullptr)
        return;

    // An empty condition would skip every row. JavaScript makes {} of {status: undefined}.
    if (JsonContainerSize(options.unless) == 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"unless\" must name a column"),
                errhint("To skip no row, leave the option out."));
    auto* unless = make<ColumnFilter>();
    read_filter(table, options.unless, "unless", *unless);
    filter.exclude(unless);
}

} // namespace article_upsert
