#include "catalog/names.h"

#include "pg/spelling.h"

namespace article_upsert {
namespace {

// Any order would do. Comparing lengths first is the quickest.
int compare(std::string_view a, std::string_view b) {
    if (a.size() != b.size())
        return a.size() < b.size() ? -1 : 1;
    return a.compare(b);
}

const char* nearest_column(const Table& table, std::string_view name) {
    Vector<const char*> names;
    for (int column : table.live)
        names.push_back(table.column_name(column));
    return nearest_name(name, elements(names));
}

} // namespace

std::span<int> sort_columns_by_name(const Table& table) {
    Vector<int> sorted;
    for (int column : table.live)
        sorted.push_back(column);
    std::sort(sorted.begin(), sorted.end(), [&](int a, int b) {
        return compare(table.columns[a].name, table.columns[b].name) < 0;
    });
    return elements(sorted);
}

int find_column(const Table& table, std::string_view name) {
    for (std::span<int> rest = table.by_name; !rest.empty();) {
        size_t middle = rest.size() / 2;
        int order = compare(name, table.columns[rest[middle]].name);
        if (order == 0)
            return rest[middle];
        rest = order < 0 ? rest.first(middle) : rest.subspan(middle + 1);
    }
    return no_column;
}

int require_column(const Table& table, std::string_view name, const char* where) {
    if (int column = find_column(table, name); column != no_column)
        return column;

    // A JSON key can be of any length.
    int shown = pg_mbcliplen(name.data(), static_cast<int>(name.size()), 2 * NAMEDATALEN);
    const char* nearest = nearest_column(table, name);
    ereport(
        ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
        errmsg("column \"%.*s\" of table \"%s\" does not exist", shown, name.data(), table.name),
        errdetail("It is named in %s.", where),
        nearest != nullptr ? errhint("Perhaps you meant \"%s\".", nearest) : 0);
}

const char* column_list(const Table& table, const ColumnSet& columns, const char* separator) {
    StringInfo list = makeStringInfo();
    for (int column : columns)
        appendStringInfo(list, "%s%s", list->len > 0 ? separator : "", table.column_name(column));
    return list->data;
}

const char* key_label(const Table& table, const Key& key) {
    StringInfo label = makeStringInfo();
    for (const KeyPart& part : key.parts) {
        if (label->len > 0)
            appendStringInfoString(label, ", ");
        appendStringInfoString(label,
                               part.column != no_column
                                   ? table.column_name(part.column)
                                   : deparse_expression(reinterpret_cast<Node*>(part.expression),
                                                        deparse_context_for(table.name, table.oid),
                                                        false, false));
    }
    return label->data;
}

int error_table(const Table& table) {
    err_generic_string(PG_DIAG_SCHEMA_NAME, get_namespace_name(get_rel_namespace(table.oid)));
    return err_generic_string(PG_DIAG_TABLE_NAME, table.name);
}

} // namespace article_upsert
