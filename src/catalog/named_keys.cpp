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

// Returns a sentence that lists what "keys" may name on this table.
const char* usable_keys_hint(const Table& table) {
    StringInfo list = makeStringInfo();
    for (const Key& key : table.unique_indexes)
        if (key.stops_races)
            appendStringInfo(list, "%s\"%s\" (index %s)", list->len > 0 ? ", " : "",
                             column_list(table, key.columns, ","), key.name);

    return list->len > 0 ? psprintf("Usable keys: %s.", list->data)
                         : "The table has no usable unique index.";
}

void add_named(const Table& table, KeyChoice& choice, const Key& key) {
    choice.add(table, key);
    choice.updates_primary_key |= key.is_primary;
}

[[noreturn]] void report_temporal_key(const Table& table, const TemporalKey& key) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("constraint \"%s\" cannot be a key because it is WITHOUT OVERLAPS", key.name),
            errdetail("Keys match equal values, and this constraint also stops unequal ones."),
            errhint("To match equal periods, create a unique index on (%s) and name its columns.",
                    column_list(table, key.columns)));
}

void add_every_index(const Table& table, KeyChoice& choice) {
    if (table.unique_indexes.empty() && !table.temporal_keys.empty())
        report_temporal_key(table, table.temporal_keys.front());
    if (table.unique_indexes.empty())
        ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
                errmsg("table \"%s\" has no unique index for \"*\" to stand for", table.name),
                errhint("Create a unique index on the columns that identify a row."));
    for (const Key& key : table.unique_indexes)
        choice.add(table, key);
}

// Returns false if the table has no index of that name.
bool add_index(const Table& table, KeyChoice& choice, const char* name) {
    for (const Key& key : table.unique_indexes) {
        if (strcmp(key.name, name) == 0) {
            add_named(table, choice, key);
            return true;
        }
    }

    for (const TemporalKey& key : table.temporal_keys)
        if (strcmp(key.name, name) == 0)
            report_temporal_key(table, key);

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
    if (indexes.empty())
        choice.add(table, key_of_columns(table, columns));
}

[[noreturn]] void report_part_of_index(const Table& table, const Key& part, const Key& wider) {
    ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
            errmsg("key (%s) is only a part of unique index \"%s\"",
                   column_list(table, part.columns), wider.name),
            errhint("Write a composite key as one quoted entry: '{\"%s\"}'.",
                    column_list(table, wider.columns, ",")));
}

// '{tenant,code}' for '{"tenant,code"}' would match every row of the tenant, and the table lock
// would let that pass.
void refuse_split_index(const Table& table, const KeyChoice& choice) {
    for (const Key& index : table.unique_indexes) {
        ColumnSet spelt;
        const Key* unindexed = nullptr;
        for (const Key& key : choice.keys) {
            if (key.columns == index.columns || !index.columns.includes(key.columns))
                continue;
            spelt |= key.columns;
            if (unindexed == nullptr && !OidIsValid(key.index))
                unindexed = &key;
        }
        if (unindexed != nullptr && spelt == index.columns)
            report_part_of_index(table, *unindexed, index);
    }
}

// A search would use another value than the index holds, and miss its row or find another.
void require_computable(const Table& table, const Key& key) {
    if (ColumnSet unknown = key.reach & table.generated_by_partition; !unknown.empty())
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("key (%s) of table \"%s\" cannot be computed from an input",
                       key_label(table, key), table.name),
                errdetail("The value of generated column \"%s\" depends on the partition.",
                          table.column_name(unknown.first())),
                errhint("Use another key, or name a partition as the target."));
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
    refuse_split_index(table, choice);
    for (const Key& key : choice.keys)
        require_computable(table, key);
    return choice;
}

KeyChoice choose_key_on(const Table& table, const ColumnSet& columns) {
    KeyChoice choice;
    add_columns(table, choice, columns);
    for (const Key& key : choice.keys)
        require_computable(table, key);
    return choice;
}

void report_missing_unique_key(const Table& table, const ColumnSet& columns) {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
        errmsg("(%s) is no unique key of table \"%s\"", column_list(table, columns), table.name),
        errhint("%s", usable_keys_hint(table)));
}

void report_unprotected_key(const Table& table, const Key& key) {
    if (!OidIsValid(key.index)) {
        for (const Key& wider : table.unique_indexes)
            if (wider.columns.includes(key.columns))
                report_part_of_index(table, key, wider);
        for (const TemporalKey& temporal : table.temporal_keys)
            if (temporal.columns.includes(key.columns))
                report_temporal_key(table, temporal);
    }
    ereport(
        ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
        errmsg("key (%s) of table \"%s\" has no immediate unique index", key_label(table, key),
               table.name),
        OidIsValid(key.index)
            ? errdetail("Index \"%s\" is deferrable, so it does not stop racing inserts.", key.name)
            : errdetail("Without one, two racing calls could both insert."),
        errhint("%s Create an index, or set article_upsert.locking to \"table\".",
                usable_keys_hint(table)));
}

} // namespace article_upsert
