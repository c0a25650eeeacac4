#include "call/target.h"

#include "catalog/named_keys.h"
#include "call/settings.h"
#include "statements/runner.h"

namespace article_upsert {
namespace {

// SHARE ROW EXCLUSIVE conflicts with ROW EXCLUSIVE. Two calls that both took the weaker lock first
// would each wait for the other's when they asked for the table lock.
LOCKMODE first_lock_mode() {
    return settings::locking == settings::row ? RowExclusiveLock : AccessShareLock;
}

bool may_wait() {
    return settings::locking != settings::table_nowait;
}

void require(AclResult result, Relation relation) {
    if (result != ACLCHECK_OK)
        aclcheck_error(result, get_relkind_objtype(relation->rd_rel->relkind),
                       RelationGetRelationName(relation));
}

AclResult check_table(Relation relation, AclMode privilege) {
    return pg_class_aclcheck(RelationGetRelid(relation), GetUserId(), privilege);
}

} // namespace

Relation open_target(Oid table, bool only_reads) {
    LOCKMODE mode = only_reads ? AccessShareLock : first_lock_mode();
    if (may_wait())
        LockRelationOid(table, mode);
    else if (!ConditionalLockRelationOid(table, mode))
        ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
                errmsg("could not obtain lock on relation \"%s\"",
                       DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(table)))));

    Relation relation = try_relation_open(table, NoLock);
    if (relation == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation with OID %u does not exist", table));
    return relation;
}

Relation open_target(const char* name) {
    Oid table = RangeVarGetRelidExtended(
        makeRangeVar(nullptr, const_cast<char*>(name), -1), first_lock_mode(),
        RVR_MISSING_OK | (may_wait() ? 0 : RVR_NOWAIT), nullptr, nullptr);
    return OidIsValid(table) ? relation_open(table, NoLock) : nullptr;
}

void check_privileges(Relation relation, const Options& options) {
    Oid schema = RelationGetNamespace(relation);
    if (AclResult result = check_schema_usage(schema); result != ACLCHECK_OK)
        aclcheck_error(result, OBJECT_SCHEMA, get_namespace_name(schema));

    AclMode granted = pg_class_aclmask(RelationGetRelid(relation), GetUserId(),
                                       ACL_SELECT | ACL_UPDATE, ACLMASK_ALL);
    require((granted & ACL_SELECT) != 0 ? ACLCHECK_OK : ACLCHECK_NO_PRIV, relation);
    if (options.lock_unchanged && (granted & ACL_UPDATE) == 0)
        require(pg_attribute_aclcheck_all(RelationGetRelid(relation), GetUserId(), ACL_UPDATE,
                                          ACLMASK_ANY),
                relation);

    if (!relation->rd_islocaltemp && !options.dry_run)
        PreventCommandIfReadOnly(options.function == upsert_sync_function ? "upsert_sync"
                                                                          : "upsert");
}

bool needs_table_lock(const Request& request) {
    if (request.unprotected_keys.empty() || request.choice.locks_table_itself)
        return !request.unprotected_keys.empty();
    report_unprotected_key(request.table, request.keys()[request.unprotected_keys.first()]);
}

void take_table_lock(Relation relation) {
    require(check_table(relation, ACL_UPDATE), relation);

    Oid table = RelationGetRelid(relation);
    // Only now has a key turned out to need the lock. We give up the weaker one first, for the
    // reason above.
    if (first_lock_mode() != AccessShareLock) {
        LockRelationOid(table, AccessShareLock);
        UnlockRelationOid(table, first_lock_mode());
    }
    lock_table(table, may_wait());
}

} // namespace article_upsert
