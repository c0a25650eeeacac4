#include "input/filter_option.h"

#include "catalog/names.h"
#include "input/json_conversion.h"
#include "pg/errors.h"
#include "pg/json.h"

namespace article_upsert {

ColumnFilter read_filter(const Table& table, JsonbContainer* option, const char* option_name) {
    ColumnFilter filter;
    if (option == nullptr)
        return filter;

    for_each_member(option, [&](std::string_view field, const JsonbValue& listed) {
        int column = require_column(table, field, option_name);
        const char* name = table.column_name(column);
        // Rounded to the column's precision, a value could match what it does not equal.
        JsonConversion convert(name, {table.columns[column].base.type, -1});

        Vector<Value> values;
        with_error_context([&] { errcontext("value for column \"%s\" in %s", name, option_name); },
                           [&] {
                               for_each_listed(listed, [&](const JsonbValue& value) {
                                   values.push_back(convert(value));
                               });
                           });
        filter.require(table, column, elements(values));
    });
    return filter;
}

} // namespace article_upsert
