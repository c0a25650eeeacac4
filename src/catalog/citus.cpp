#include "catalog/citus.h"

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
        table.can = {
            .address_by_ctid = false, // the copies of a reference table have different ones
            .share_snapshots = false, // a worker takes its own for each statement
            .name_violated_index = false,
            .use_generic_plans = false, // the values choose the shard
            .read_tuplestores = false,
            .execute_locally = false,
        };
        bool is_null = false;
        Datum column = heap_getattr(entry, get_attnum(catalog_oid, "partkey"),
                                    RelationGetDescr(catalog), &is_null);
        if (!is_null)
            table.routing_column =
                castNode(Var, stringToNode(TextDatumGetCString(column)))->varattno - 1;
    }
    systable_endscan(scan);
    relation_close(catalog, AccessShareLock);
}

} // namespace article_upsert
