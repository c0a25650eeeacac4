#include "catalog/named_keys.h"

#include "catalog/names.h"

namespace article_upsert {
namespace {

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    text.remove_suffix(text.size() - (text.find_last_not_of(' ') + 1));
    return text;
}

ColumnSet parse_column_list(const Table& table, std::string_view list) {
    ColumnSet columns;
    for (;;) {
        CHECK_FOR_INTERRUPTS();
        size_t length = std::min(list.find(','), list.size());
        columns.add(require_column(table, trimmed({list.data(), length}), "keys"));
        if (length == list.size())
            return columns;
        list.remove_prefix(length + 1);
    }
}

void add_named(const Table& table, KeyChoice& choice, const Key& key) {
    choice.add(table, key);
    choice.updates_primary_key |= key.is_primary;
}

void add_every_index(const Table& table, KeyChoice& choice) {
    if (table.unique_indexes.empty())
        ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
                errmsg("table \"%s\" has no unique index for \"*\" to stand for", table.name),
                errhint("Create a unique index on the columns that identify a row."));
    for (const Key& key : table.unique_indexes)
        choice.add(table, key);
}

// False if the table has no index of that name.
bool add_index(const Table& table, KeyChoice& choice, const char* name) {
    for (const Key& key : table.unique_indexes) {
        if (strcmp(key.name, name) == 0) {
            add_named(table, choice, key);
            return true;
        }
    }

    Oid other = strlen(name) < NAMEDATALEN ? get_relname_relid(name, get_rel_namespace(table.oid))
                                           : InvalidOid;
    if (OidIsValid(other) && IndexGetRelation(other, true) == table.oid)
        ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
                errmsg("index \"%s\" cannot be a key", name),
                errdetail("It is not a valid unique B-tree index on columns or expressions."),
                errhint("%s", usable_keys_hint(table)));
    return false;
}

void add_columns(const Table& table, KeyChoice& choice, const ColumnSet& columns) {
    Vector<Key> indexes = indexes_on(table, columns);
    for (const Key& key : indexes)
        add_named(table, choice, key);
    if (!indexes.empty())
        return;

    // Matching on part of a key would merge rows that the table tells apart.
    for (const Key& wider : table.unique_indexes)
        if (wider.columns.includes(columns))
            ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
                    errmsg("key (%s) is only a part of unique index \"%s\"",
                           column_list(table, columns), wider.name),
                    errhint("Write a composite key as one quoted entry: '{\"%s\"}'.",
                            column_list(table, wider.columns, ",")));

    choice.add(table, key_of_columns(table, columns));
}

} // namespace

KeyChoice choose_named_keys(const Table& table, std::span<const char* const> entries) {
    if (entries.empty())
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("keys must not be empty"),
                errhint("%s", usable_keys_hint(table)));

    KeyChoice choice;
    for (const char* entry : entries) {
        CHECK_FOR_INTERRUPTS();
        if (strcmp(entry, "*") == 0)
            add_every_index(table, choice);
        else if (int column = find_column(table, entry); column != no_column)
            add_columns(table, choice, ColumnSet::of(column));
        else if (!add_index(table, choice, entry))
            add_columns(table, choice, parse_column_list(table, entry));
    }
    return choice;
}

const char* usable_keys_hint(const Table& table) {
    StringInfo list = makeStringInfo();
    for (const Key& key : table.unique_indexes)
        if (key.stops_races)
            appendStringInfo(list, "%s\"%s\" (index %s)", list->len > 0 ? ", " : "",
                             column_list(table, key.columns, ","), key.name);

    return list->len > 0 ? psprintf("Usable keys: %s.", list->data)
                         : "The table has no usable unique index.";
}

} // namespace article_upsert
