#include "catalog/foreign_keys.h"

#include "catalog/names.h"

namespace article_upsert {
namespace {

std::span<int> columns_of(const AttrNumber* numbers, int count) {
    std::span<int> columns = make_array<int>(count);
    for (int i = 0; i < count; i++)
        columns[i] = numbers[i] - 1;
    return columns;
}

bool is_for_partition(const ForeignKeyCacheInfo& key) {
    if (!get_rel_relispartition(key.confrelid))
        return false;
    Oid parent = read_constraint(key.conoid)->conparentid;
    return OidIsValid(parent) && read_constraint(parent)->conrelid == key.conrelid;
}

bool are_alike(const ForeignKey& a, const ForeignKey& b) {
    return a.referenced_table == b.referenced_table && std::ranges::equal(a.columns, b.columns) &&
           std::ranges::equal(a.referenced_columns, b.referenced_columns);
}

template <typename Test>
Vector<ForeignKey> keys_that(const Vector<ForeignKey>& keys, Test test) {
    Vector<ForeignKey> chosen;
    std::copy_if(keys.begin(), keys.end(), std::back_inserter(chosen), test);
    return chosen;
}

const char* table_label(Oid table) {
    return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(table)));
}

// Returns a list such as "(order_id) to orders, (tag_id) to tags".
const char* key_list(Oid table, const Vector<ForeignKey>& keys) {
    StringInfo list = makeStringInfo();
    for (const ForeignKey& key : keys) {
        if (key.is_for_partition)
            continue;
        const char* separator = list->len > 0 ? ", (" : "(";
        for (int column : key.columns)
            appendStringInfo(list, "%s%s", std::exchange(separator, ", "),
                             get_attname(table, static_cast<AttrNumber>(column + 1), false));
        appendStringInfo(list, ") to %s", table_label(key.referenced_table));
    }
    return list->len > 0 ? list->data : "none";
}

// No index of the catalog leads to these, which is no matter on the way to an error.
const char* referring_tables(Oid target) {
    Relation catalog = relation_open(ConstraintRelationId, AccessShareLock);
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_constraint_confrelid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(target));
    SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, nullptr, 1, &key);
    List* tables = NIL;
    while (HeapTuple tuple = systable_getnext(scan))
        if (Oid table = reinterpret_cast<Form_pg_constraint>(GETSTRUCT(tuple))->conrelid;
            !get_rel_relispartition(table))
            tables = list_append_unique_oid(tables, table);
    systable_endscan(scan);
    relation_close(catalog, AccessShareLock);

    list_sort(tables, list_oid_cmp);
    StringInfo list = makeStringInfo();
    for (int i = 0; i < list_length(tables); i++)
        appendStringInfo(list, "%s%s", i > 0 ? ", " : "", table_label(list_nth_oid(tables, i)));
    return tables != NIL ? list->data : "none";
}

} // namespace

Form_pg_constraint read_constraint(Oid constraint) {
    HeapTuple entry = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));
    if (!HeapTupleIsValid(entry))
        elog(ERROR, "cache lookup failed for constraint %u", constraint);
    return reinterpret_cast<Form_pg_constraint>(GETSTRUCT(entry));
}

Vector<ForeignKey> foreign_keys_of(Oid table) {
    // This is a copy, as an invalidation frees the relcache's list.
    Relation relation = relation_open(table, NoLock);
    List* cached = copy_node(RelationGetFKeyList(relation));
    relation_close(relation, NoLock);

    Vector<ForeignKey> keys;
    ListCell* cell = nullptr;
    foreach (cell, cached) {
        const ForeignKeyCacheInfo& info = *lfirst_node(ForeignKeyCacheInfo, cell);
        if (is_temporal_constraint(read_constraint(info.conoid)))
            continue;
        ForeignKey key = {info.conoid, info.confrelid, columns_of(+info.conkey, info.nkeys),
                          columns_of(+info.confkey, info.nkeys), is_for_partition(info)};
        if (std::none_of(keys.begin(), keys.end(),
                         [&](const ForeignKey& known) { return are_alike(known, key); }))
            keys.push_back(key);
    }
    return keys;
}

ForeignKey foreign_key_from(const Table& table, int column) {
    Vector<ForeignKey> all = foreign_keys_of(table.oid);
    Vector<ForeignKey> keys = keys_that(
        all, [&](const ForeignKey& key) { return !key.is_for_partition && key.has(column); });
    if (keys.size() == 1)
        return keys.front();

    // A tenant's id is a part of many foreign keys, but it stands for the tenant.
    Vector<ForeignKey> alone =
        keys_that(keys, [](const ForeignKey& key) { return key.columns.size() == 1; });
    if (alone.size() == 1)
        return alone.front();

    const char* candidates = key_list(table.oid, keys.empty() ? all : keys);
    ereport(ERROR, errcode(ERRCODE_INVALID_FOREIGN_KEY),
            keys.empty() ? errmsg("column \"%s\" of table \"%s\" has no foreign key to look up",
                                  table.column_name(column), table.name)
                         : errmsg("column \"%s\" of table \"%s\" has several foreign keys",
                                  table.column_name(column), table.name),
            errhint("Foreign keys: %s.", candidates), error_table(table));
    pg_unreachable();
}

ForeignKey foreign_key_between(Oid table, const Table& target, const char* via) {
    Vector<ForeignKey> leading = keys_that(foreign_keys_of(table), [&](const ForeignKey& key) {
        return key.referenced_table == target.oid;
    });
    Vector<ForeignKey> keys = keys_that(leading, [&](const ForeignKey& key) {
        return via == nullptr || key.has(get_attnum(table, via) - 1);
    });
    if (keys.size() == 1)
        return keys.front();

    const char* name = get_rel_name(table);
    if (leading.empty()) {
        const char* candidates = referring_tables(target.oid);
        ereport(ERROR, errcode(ERRCODE_INVALID_FOREIGN_KEY),
                errmsg("table \"%s\" has no foreign key to table \"%s\"", name, target.name),
                errhint("Tables that have one: %s.", candidates));
    }
    const char* candidates = key_list(table, leading);
    ereport(
        ERROR, errcode(ERRCODE_INVALID_FOREIGN_KEY),
        keys.empty()
            ? errmsg("no foreign key from table \"%s\" to table \"%s\" has column \"%s\"", name,
                     target.name, via)
            : errmsg("table \"%s\" has several foreign keys to table \"%s\"", name, target.name),
        errhint("Let \"via\" name a column of just one of these: %s.", candidates));
    pg_unreachable();
}

Oid find_referring_table(const char* name, const Table& target) {
    RangeVar* parsed = makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(name)));
    if (Oid table = RangeVarGetRelid(parsed, NoLock, true); OidIsValid(table))
        return table;

    const char* candidates = referring_tables(target.oid);
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("relation \"%s\" does not exist", parsed->relname),
            errhint("Tables with a foreign key to \"%s\": %s.", target.name, candidates));
    pg_unreachable();
}

} // namespace article_upsert
