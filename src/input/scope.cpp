#include "input/scope.h"

#include "catalog/names.h"
#include "input/exactness.h"
#include "input/json_conversion.h"
#include "pg/errors.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

ColumnValues read_values(const Table& table, JsonbContainer* option, const char* name,
                         bool exactly) {
    ColumnValues values = {{}, make_null_row(table.width())};
    if (option == nullptr)
        return values;

    for_each_member(option, [&](std::string_view field, const JsonbValue& value) {
        int column = require_column(table, field, name);
        const Column& described = table.columns[column];
        JsonConversion convert(table.column_name(column), {described.type, described.typmod});
        with_error_context(
            [&] { errcontext("value for column \"%s\" in %s", table.column_name(column), name); },
            [&] {
                if (exactly)
                    require_exact(described, value, name);
                values.row[column] = convert(value);
            });
        values.columns.add(column);
    });
    return values;
}

} // namespace

ColumnValues read_column_values(const Table& table, JsonbContainer* option, const char* name) {
    return read_values(table, option, name, false);
}

Scope::Scope(const Request& request, const Options& options, const ScopeList* list)
    : table_(request.table), list_(list),
      values_(read_values(table_, options.scope.values, "scope", true)) {
    if (request.sync != nullptr)
        within_columns_ = request.sync->within_columns;
    for (int column : values_.columns)
        filter_.require(table_, column, values_.row.subspan(column, 1));
}

bool Scope::holds_like(Row row, Row other) const {
    for (int column : within_columns_)
        if (!table_.columns[column].storage.same_image(row[column], other[column]))
            return false;
    return list_ != nullptr ? list_->find(row) == list_->find(other) : holds(row);
}

void Scope::complete(InputRow& input) const {
    if (input.given->includes(values_.columns))
        return;
    for (int column : values_.columns - *input.given)
        input.row[column] = values_.row[column];
    input.given = make<ColumnSet>(*input.given | values_.columns);
}

void Scope::check(const InputRow& input) const {
    if (!filter_.passes(input.row))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("input is outside the scope of the call"),
                errdetail("It has other values for (%s) than option \"scope\".",
                          column_list(table_, values_.columns)),
                errhint("Leave these fields out, and the input gets the scope's values."),
                error_table(table_));

    for (int column : within_columns_)
        if (input.row[column].isnull && !input.is_tentative)
            ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                    errmsg("input has no value for column \"%s\" of option \"within\"",
                           table_.column_name(column)),
                    errhint("To sync the rows that have a null there, put it in \"scope\"."),
                    error_table(table_));
}

} // namespace article_upsert
