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

// FOR VALUES IN (its own OID), for each wanted partition.
PartitionBoundInfo tableoid_bounds(PartitionDesc partitions, PartitionList wanted) {
    Vector<int> indexes;
    for (int i = 0; i < partitions->nparts; i++)
        if (std::binary_search(wanted.begin(), wanted.end(), partitions->oids[i]))
            indexes.push_back(i);
    std::sort(indexes.begin(), indexes.end(),
              [&](int a, int b) { return partitions->oids[a] < partitions->oids[b]; });

    std::span<Datum*> values = make_array<Datum*>(indexes.size());
    for (size_t i = 0; i < indexes.size(); i++)
        values[i] = make<Datum>(ObjectIdGetDatum(partitions->oids[indexes[i]]));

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
    // The planner's own list, since another transaction may attach a partition at any time.
    Relation relation = relation_open(planner_rt_fetch(rel->relid, root)->relid, NoLock);
    PartitionDesc partitions = PartitionDirectoryLookup(root->glob->partition_directory, relation);
    relation_close(relation, NoLock);
    Assert(partitions->nparts == rel->nparts);

    Var* tableoid =
        makeVar(static_cast<int>(rel->relid), TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0);
    replaced_.push_back({rel, rel->part_scheme, rel->boundinfo, rel->partexprs});
    rel->part_scheme = tableoid_scheme();
    rel->boundinfo = tableoid_bounds(partitions, wanted_);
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
