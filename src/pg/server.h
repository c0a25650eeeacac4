// The server's headers, and everything that differs between its versions.
#pragma once

// The server redefines names such as printf, so its headers come last.
#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <compare>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <new>
#include <numeric>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#define BOOST_CONTAINER_USER_DEFINED_THROW_CALLBACKS
#include <boost/container/vector.hpp>

extern "C" {
#include "postgres.h"

// The extension hooks into the planner and the executor. A new major version can change how those
// behave and still compile it, so it must pass the tests first.
#if PG_VERSION_NUM < 140000 || PG_VERSION_NUM >= 190000
#error "article_upsert supports PostgreSQL 14 to 18. Set PG_CONFIG to one of those versions."
#endif

#include "access/detoast.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/stratnum.h"
#include "access/sysattr.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "common/int.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "jit/jit.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "rewrite/rowsecurity.h"
#include "storage/buffile.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "storage/sinval.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/numeric.h"
#include "utils/partcache.h"
#include "utils/plancache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"
#include "utils/sortsupport.h"
#include "utils/syscache.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/tuplesort.h"
#include "utils/tuplestore.h"
#include "utils/typcache.h"
#include "utils/varlena.h"
}

// -DARTICLE_UPSERT_ASSERTS checks our assertions on a server that was built without its own.
// Defining USE_ASSERT_CHECKING instead would change the layout of some of the server's structs.
#if defined(ARTICLE_UPSERT_ASSERTS) && !defined(USE_ASSERT_CHECKING)
#undef Assert
#if PG_VERSION_NUM >= 160000
#define Assert(test) ((test) ? (void)0 : ExceptionalCondition(#test, __FILE__, __LINE__))
#else
#define Assert(test)                                                                               \
    ((test) ? (void)0 : ExceptionalCondition(#test, "FailedAssertion", __FILE__, __LINE__))
#endif
#endif

namespace article_upsert {

// From 16 on, a partition generates just the columns that its parent does, but it may do so by
// expressions of its own.
inline constexpr bool partitions_can_generate_columns = PG_VERSION_NUM < 160000;

inline bool index_nulls_not_distinct([[maybe_unused]] Form_pg_index index) {
#if PG_VERSION_NUM >= 150000
    return index->indnullsnotdistinct;
#else
    return false;
#endif
}

inline bool is_temporal_constraint([[maybe_unused]] Form_pg_constraint constraint) {
#if PG_VERSION_NUM >= 180000
    return constraint->conperiod;
#else
    return false;
#endif
}

inline void reserve_setting_prefix(const char* prefix) {
#if PG_VERSION_NUM >= 150000
    MarkGUCPrefixReserved(prefix);
#else
    EmitWarningsOnPlaceholders(prefix);
#endif
}

inline AclResult check_schema_usage(Oid schema) {
#if PG_VERSION_NUM >= 160000
    return object_aclcheck(NamespaceRelationId, schema, GetUserId(), ACL_USAGE);
#else
    return pg_namespace_aclcheck(schema, GetUserId(), ACL_USAGE);
#endif
}

inline AclResult check_function_execution(Oid function) {
#if PG_VERSION_NUM >= 160000
    return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE);
#else
    return pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE);
#endif
}

inline bool any_child_expression(Node* node, bool (*test)(Node*, void*), void* argument) {
#if PG_VERSION_NUM >= 160000
    return expression_tree_walker(node, test, argument);
#else
    auto* untyped = reinterpret_cast<void (*)()>(test);
    return expression_tree_walker(node, reinterpret_cast<bool (*)()>(untyped), argument);
#endif
}

inline Node* map_child_expressions(Node* node, Node* (*change)(Node*, void*), void* argument) {
#if PG_VERSION_NUM >= 160000
    return expression_tree_mutator(node, change, argument);
#else
    auto* untyped = reinterpret_cast<void (*)()>(change);
    return expression_tree_mutator(node, reinterpret_cast<Node* (*)()>(untyped), argument);
#endif
}

// Returns the privileges that the executor checks for an entry of the plan's range table.
inline AclMode required_privileges([[maybe_unused]] const PlannedStmt& plan, RangeTblEntry& entry) {
#if PG_VERSION_NUM >= 160000
    return entry.perminfoindex > 0 ? getRTEPermissionInfo(plan.permInfos, &entry)->requiredPerms
                                   : 0;
#else
    return entry.requiredPerms;
#endif
}

// Returns the table that the plan writes, or its first partition that the plan writes, or
// InvalidOid.
inline Oid first_result_relation(const PlannedStmt& plan) {
    return plan.resultRelations != NIL
               ? rt_fetch(linitial_int(plan.resultRelations), plan.rtable)->relid
               : InvalidOid;
}

inline bool holds_lock(const LOCKTAG& tag, LOCKMODE mode) {
#if PG_VERSION_NUM >= 170000
    return LockHeldByMe(&tag, mode, false);
#else
    return LockHeldByMe(&tag, mode);
#endif
}

inline bool has_current_search_path(CachedPlanSource* source) {
#if PG_VERSION_NUM >= 170000
    return SearchPathMatchesCurrentEnvironment(source->search_path);
#else
    return OverrideSearchPathMatchesCurrent(source->search_path);
#endif
}

} // namespace article_upsert
