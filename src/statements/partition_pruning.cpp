#include "statements/partition_pruning.h"

namespace article_upsert {
namespace {

// PARTITION BY LIST (tableoid)
PartitionScheme tableoid_scheme() {
    auto* scheme = make<PartitionSchemeData>();
    scheme->strategy = PARTITION_STRATEGY_LIST;
    scheme->partnatts = 1;
    scheme->partopfamily = make<Oid>(Oid{OID_BTREE_FAM_OID});
    scheme->partopcintype = make<Oid>(Oid{OIDOID});
    scheme->partcollation = make<Oid>(InvalidOid);
    scheme->parttyplen = make<int16>(int16{sizeof(Oid)});
    scheme->parttypbyval = make<bool>(true);
    scheme->partsupfunc = make<FmgrInfo>();
    fmgr_info(F_BTOIDCMP, scheme->partsupfunc);
    return scheme;
}

// Returns the child of "parent" under which a partition lies, which may be that partition itself.
Oid child_above(Partition partition, Oid parent, PartitionList wanted) {
    while (OidIsValid(partition.parent) && partition.parent != parent)
        partition = *std::ranges::lower_bound(wanted, partition.parent, {}, &Partition::oid);
    return OidIsValid(partition.parent) ? partition.oid : InvalidOid;
}

// Each child is FOR VALUES IN (the wanted partitions under it). That has to be true, as a policy
// may have a condition on tableoid too.
PartitionBoundInfo tableoid_bounds(Oid parent, PartitionDesc children, PartitionList wanted) {
    std::span<const Oid> oids(children->oids, children->nparts);
    Vector<Datum*> values;
    Vector<int> indexes;
    for (Partition partition : wanted) {
        Oid child = child_above(partition, parent, wanted);
        auto found = OidIsValid(child) ? std::ranges::find(oids, child) : oids.end();
        if (found == oids.end())
            continue;
        values.push_back(make<Datum>(ObjectIdGetDatum(partition.oid)));
        indexes.push_back(static_cast<int>(found - oids.begin()));
    }

    auto* bounds = make<PartitionBoundInfoData>();
    bounds->strategy = PARTITION_STRATEGY_LIST;
    bounds->ndatums = bounds->nindexes = static_cast<int>(indexes.size());
    bounds->datums = values.data();
    bounds->indexes = indexes.data();
    bounds->null_index = bounds->default_index = -1;
    return bounds;
}

} // namespace

// The planner prunes a table's partitions just before it reads the first that is left. If none is
// left, it knows that the table is empty and never looks at the description again.
void PartitionPruning::on_relation_info(PlannerInfo* root, RelOptInfo* rel) {
    if (wanted_.empty())
        return;
    if (rel->reloptkind == RELOPT_OTHER_MEMBER_REL)
        restore(root->simple_rel_array[root->append_rel_array[rel->relid]->parent_relid]);
    if (rel->part_scheme != nullptr)
        describe_by_tableoid(root, rel);
}

void PartitionPruning::describe_by_tableoid(PlannerInfo* root, RelOptInfo* rel) {
    // We use the planner's own list, since another transaction may attach a partition at any time.
    Oid parent = planner_rt_fetch(rel->relid, root)->relid;
    Relation relation = relation_open(parent, NoLock);
    PartitionDesc partitions = PartitionDirectoryLookup(root->glob->partition_directory, relation);
    relation_close(relation, NoLock);
    Assert(partitions->nparts == rel->nparts);

    Var* tableoid =
        makeVar(static_cast<int>(rel->relid), TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0);
    replaced_.push_back({rel, rel->part_scheme, rel->boundinfo, rel->partexprs});
    rel->part_scheme = tableoid_scheme();
    rel->boundinfo = tableoid_bounds(parent, partitions, wanted_);
    rel->partexprs = make<List*>(lappend(NIL, tableoid));
}

void PartitionPruning::restore(RelOptInfo* rel) {
    for (const TrueDescription& description : replaced_) {
        if (description.rel == rel) {
            rel->part_scheme = description.scheme;
            rel->boundinfo = description.bounds;
            rel->partexprs = description.key_expressions;
        }
    }
}

} // namespace article_upsert
