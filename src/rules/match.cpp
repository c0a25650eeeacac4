#include "rules/match.h"

#include "catalog/names.h"

namespace article_upsert {
namespace {

void append_value(StringInfo list, NullableDatum value, Oid type, bool is_first) {
    appendStringInfo(list, "%s%s", is_first ? "" : ", ",
                     value.isnull ? "null" : to_cstring(value.value, type));
}

const char* conflict_detail(const Request& request, Row key_parts, const Match& matches) {
    const Table& table = request.table;
    StringInfo detail = makeStringInfo();
    int previous_key = -1;

    for (const Match* match = &matches; match != nullptr; match = match->next) {
        int key = match->keys.first();
        if (key == previous_key) {
            appendStringInfo(detail, " and row %s", row_label(table, *match));
            continue;
        }
        const char* lead = match == &matches       ? "Key"
                           : match == matches.next ? ", but key"
                                                   : ", and key";
        appendStringInfo(detail, "%s %s matches row %s", lead,
                         search_label(table, request.keys()[key], key_parts),
                         row_label(table, *match));
        previous_key = key;
    }
    appendStringInfoChar(detail, '.');
    return detail->data;
}

} // namespace

void add_match(Match*& matches, const Fetched& found) {
    Match** link = &matches;
    while (*link != nullptr && (*link)->version != found.version)
        link = &(*link)->next;

    if (*link == nullptr)
        *link = make<Match>(found.keys, found.version, found.columns, nullptr);
    else
        (*link)->keys |= found.keys;
}

const char* row_id(const Table& table, const Match& match) {
    if (table.primary_key.empty())
        return to_cstring(PointerGetDatum(&match.version.ctid), TIDOID);

    StringInfo values = makeStringInfo();
    for (int column : table.primary_key)
        append_value(values, match.row[column], table.columns[column].type,
                     column == table.primary_key.first());
    return values->data;
}

const char* row_label(const Table& table, const Match& match) {
    return psprintf("(%s)=(%s)",
                    table.primary_key.empty() ? "ctid" : column_list(table, table.primary_key),
                    row_id(table, match));
}

const char* search_label(const Table& table, const Key& key, Row key_parts) {
    StringInfo values = makeStringInfo();
    for (size_t i = 0; i < key.parts.size(); i++)
        append_value(values, key_parts[key.first_part + i], key.parts[i].base.type, i == 0);
    return psprintf("(%s)=(%s)", key_label(table, key), values->data);
}

void report_key_conflict(const Request& request, Row key_parts, const Match& matches) {
    const char* detail = conflict_detail(request, key_parts, matches);
    ereport(ERROR, errcode(errcode_key_conflict),
            errmsg("keys match more than one row of table \"%s\"", request.table.name),
            errdetail_internal("%s", detail),
            request.sync != nullptr
                ? errhint("Correct the input, or merge or delete one of the rows. To delete the "
                          "row that the feed lacks, pass \"conflicts\": \"first_key\".")
                : errhint("Correct the input, or merge or delete one of the rows."),
            error_table(request.table));
}

} // namespace article_upsert
