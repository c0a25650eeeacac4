#include "catalog/citus.h"

#include "catalog/names.h"

namespace article_upsert {

void describe_distribution(Table& table) {
    Oid catalog_oid = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
    if (!OidIsValid(catalog_oid))
        return;

    Relation catalog = relation_open(catalog_oid, AccessShareLock);
    ScanKeyData key;
    ScanKeyInit(&key, get_attnum(catalog_oid, "logicalrelid"), BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(table.oid));
    Oid index = get_relname_relid("pg_dist_partition_logical_relid_index", PG_CATALOG_NAMESPACE);
    SysScanDesc scan = systable_beginscan(catalog, index, OidIsValid(index), nullptr, 1, &key);

    if (HeapTuple entry = systable_getnext(scan)) {
        table.is_remote = true;
        bool is_null = false;
        Datum column = heap_getattr(entry, get_attnum(catalog_oid, "partkey"),
                                    RelationGetDescr(catalog), &is_null);
        if (!is_null)
            table.distribution_column =
                castNode(Var, stringToNode(TextDatumGetCString(column)))->varattno - 1;
    }
    systable_endscan(scan);
    relation_close(catalog, AccessShareLock);
}

int distribution_part(const Table& table, const Key& key) {
    for (int number = key.first_part; const KeyPart& part : key.parts) {
        if (part.column == table.distribution_column)
            return number;
        number++;
    }
    ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
            errmsg("key (%s) lacks the distribution column of table \"%s\"", key_label(table, key),
                   table.name),
            errhint("Use keys that include \"%s\". The functions for fixed tables take its value "
                    "from its default.",
                    table.column_name(table.distribution_column)));
}

} // namespace article_upsert
