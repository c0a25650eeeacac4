#include "catalog/unsupported.h"

namespace article_upsert {
namespace {

// A row is locked and then written by its ctid and xmin, which only a heap is known to keep.
// Another access method may be the heap under a name of its own.
void require_heap(const char* table, Form_pg_class relation) {
    if (relation->relkind != RELKIND_RELATION || relation->relam == HEAP_TABLE_AM_OID)
        return;

    HeapTuple entry = SearchSysCache1(AMOID, ObjectIdGetDatum(relation->relam));
    if (!HeapTupleIsValid(entry))
        elog(ERROR, "cache lookup failed for access method %u", relation->relam);
    auto* method = reinterpret_cast<Form_pg_am>(GETSTRUCT(entry));
    if (GetTableAmRoutine(method->amhandler) != GetHeapamTableAmRoutine())
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot upsert into table \"%s\" because it is not stored as a heap", table),
                errdetail("\"%s\" uses access method \"%s\".", NameStr(relation->relname),
                          NameStr(method->amname)));
    ReleaseSysCache(entry);
}

// A hypertable that is still empty has no children, but its first insert would make one.
bool is_hypertable(Relation relation) {
    Oid schema = get_namespace_oid("_timescaledb_catalog", true);
    Oid catalog_oid = OidIsValid(schema) ? get_relname_relid("hypertable", schema) : InvalidOid;
    Relation catalog =
        OidIsValid(catalog_oid) ? try_relation_open(catalog_oid, AccessShareLock) : nullptr;
    if (catalog == nullptr)
        return false;

    AttrNumber schema_column = get_attnum(catalog_oid, "schema_name");
    AttrNumber table_column = get_attnum(catalog_oid, "table_name");
    bool found = false;
    // Anybody who may create a schema could have made a table of this name.
    if (superuser_arg(catalog->rd_rel->relowner) && catalog->rd_rel->relkind == RELKIND_RELATION &&
        get_atttype(catalog_oid, schema_column) == NAMEOID &&
        get_atttype(catalog_oid, table_column) == NAMEOID) {
        std::array<ScanKeyData, 2> keys;
        ScanKeyInit(keys.data(), schema_column, BTEqualStrategyNumber, F_NAMEEQ,
                    CStringGetDatum(get_namespace_name(RelationGetNamespace(relation))));
        ScanKeyInit(&keys[1], table_column, BTEqualStrategyNumber, F_NAMEEQ,
                    CStringGetDatum(RelationGetRelationName(relation)));
        SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, nullptr, 2, keys.data());
        found = HeapTupleIsValid(systable_getnext(scan));
        systable_endscan(scan);
    }
    relation_close(catalog, AccessShareLock);
    return found;
}

} // namespace

void refuse_unsupported(Relation relation) {
    const char* name = RelationGetRelationName(relation);

    require_heap(name, relation->rd_rel);
    if (relation->rd_rules != nullptr)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot upsert into table \"%s\" because it has rules", name));
    if (is_hypertable(relation))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot upsert into table \"%s\" because it is a hypertable", name),
                errdetail("TimescaleDB keeps its rows in child tables."));
    if (relation->rd_rel->relkind == RELKIND_RELATION &&
        find_inheritance_children(RelationGetRelid(relation), NoLock) != NIL)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot upsert into table \"%s\" because it has inheritance children", name),
                errdetail("A unique index does not cover the rows of child tables."));
}

void refuse_unsupported_partition(const char* table, Form_pg_class partition) {
    require_heap(table, partition);
    if (partition->relkind == RELKIND_FOREIGN_TABLE)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot upsert into table \"%s\" because it has foreign partitions", table));
}

} // namespace article_upsert
