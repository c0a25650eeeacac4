#include "catalog/dependencies.h"

#include "catalog/expressions.h"
#include "catalog/partition_tree.h"
#include "pg/hooks.h"

namespace article_upsert {
namespace {

void add_object(Vector<uint32>& hashes, int cache, Oid object) {
    uint32 hash = syscache_hash(cache, object);
    if (std::ranges::count(hashes, hash) == 0)
        hashes.push_back(hash);
}

} // namespace

// The description looks at a function's volatility, language and default arguments. A domain's
// default is a part of its type.
Dependencies::Dependencies(const Table& table, Relation relation) {
    ListCell* cell = nullptr;
    relations_.push_back(table.oid);
    foreach (cell, table.unique_index_oids)
        relations_.push_back(lfirst_oid(cell));

    for (int column : table.live) {
        add_object(types_, TYPEOID, table.columns[column].type);
        add_functions_in(table.columns[column].default_value);
    }

    if (const TupleConstr* constraints = RelationGetDescr(relation)->constr)
        for (const ConstrCheck& check : std::span(constraints->check, constraints->num_check))
            add_functions_in(stringToNode(check.ccbin));
    if (const TriggerDesc* triggers = relation->trigdesc)
        for (const Trigger& trigger : std::span(triggers->triggers, triggers->numtriggers))
            add_object(functions_, PROCOID, trigger.tgfoid);
    foreach (cell, relation->rd_rsdesc != nullptr ? relation->rd_rsdesc->policies : NIL) {
        auto* policy = static_cast<RowSecurityPolicy*>(lfirst(cell));
        add_functions_in(copy_node(policy->qual));
        add_functions_in(copy_node(policy->with_check_qual));
    }

    if (!table.is_partitioned)
        return;
    for (const PartitionTraits& traits : table.partitions->traits()) {
        for (const TriggerTraits& trigger : traits.triggers)
            add_object(functions_, PROCOID, trigger.function);
        for (std::string_view check : traits.checks)
            add_functions_in(stringToNode(check.data()));
    }
}

void Dependencies::add_functions_in(void* expression) {
    ListCell* cell = nullptr;
    List* functions = functions_in(expression);
    foreach (cell, functions)
        add_object(functions_, PROCOID, lfirst_oid(cell));
}

bool Dependencies::are_hit_by(Invalidation invalidation) const {
    auto is_among = [&](const Vector<uint32>& values) {
        return invalidation.value == 0 || std::ranges::count(values, invalidation.value) > 0;
    };
    switch (invalidation.cache) {
    case Invalidation::relcache:
        return is_among(relations_);
    case TYPEOID:
        return is_among(types_);
    case PROCOID:
        return is_among(functions_);
    default:
        return true;
    }
}

} // namespace article_upsert
