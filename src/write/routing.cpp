#include "write/routing.h"

#include "catalog/names.h"

namespace article_upsert {

NullableDatum routing_value(Call& call, const InputRow& input) {
    const Table& table = call.table;
    const Key& key = call.request.keys().back();
    NullableDatum value =
        value_in_new_row(call.request, call.evaluator, input,
                         key.parts[call.request.choice.routing_part - key.first_part]);
    if (value.isnull)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("input has no value for distribution column \"%s\" of table \"%s\"",
                       table.column_name(table.routing_column), table.name),
                errdetail("That value says which shard holds the row."), error_table(table));
    return value;
}

void refuse_routing_change(const Table& table, const Decision& decision, const Match& stored) {
    if (decision.written.has(table.routing_column))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot change distribution column \"%s\" of table \"%s\"",
                       table.column_name(table.routing_column), table.name),
                errdetail("The input's value equals that of row %s, but is written differently.",
                          row_label(table, stored)),
                errhint("Add the column to insert_only."));
}

} // namespace article_upsert
