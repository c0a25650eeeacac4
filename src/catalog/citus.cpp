#include "catalog/citus.h"

namespace article_upsert {
namespace {

constexpr char distributed_by_hash = 'h';

// Citus's function takes the value through its text, which for these types no setting changes.
Oid find_shard_function(Oid type) {
    constexpr std::array<Oid, 6> exact = {INT2OID, INT4OID, INT8OID, TEXTOID, VARCHAROID, UUIDOID};
    if (std::ranges::count(exact, type) == 0)
        return InvalidOid;
    constexpr std::array<Oid, 2> arguments = {REGCLASSOID, ANYOID};
    return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid,
                           CStringGetDatum("get_shard_id_for_distribution_column"),
                           PointerGetDatum(buildoidvector(arguments.data(), arguments.size())),
                           ObjectIdGetDatum(PG_CATALOG_NAMESPACE));
}

} // namespace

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
        auto attribute = [&](const char* name) {
            NullableDatum value = null_value;
            value.value = heap_getattr(entry, get_attnum(catalog_oid, name),
                                       RelationGetDescr(catalog), &value.isnull);
            return value;
        };
        if (NullableDatum stored = attribute("partkey"); !stored.isnull) {
            const Var* column = castNode(Var, stringToNode(TextDatumGetCString(stored.value)));
            table.routing_column = column->varattno - 1;
            if (DatumGetChar(attribute("partmethod").value) == distributed_by_hash)
                table.shard_function = find_shard_function(column->vartype);
        }
    }
    systable_endscan(scan);
    relation_close(catalog, AccessShareLock);
}

} // namespace article_upsert
