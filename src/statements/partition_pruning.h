// Has the planner open only the partitions that we name.
//
// The planner prunes by constants alone. Given parameters, or a join to a set, it opens and locks
// every partition, and so does each execution of its plan. But any partitioned table can also be
// described as partitioned by a list of tableoids. For the moment in which the planner prunes, we
// describe it so, and list only the partitions that the keys lead to. The statement's condition
// "tableoid > 0" then selects just those.
//
// The only plain way to the same locks is a custom plan for each execution. That makes a single
// call on 100 partitions take twice as long, and cannot prune for a set at all. Without either, a
// call on 1,000 partitions takes nine times as long and locks them all.
//
// The true description is back before any path is made. So the executor prunes further by the real
// partition key, and the statement remains one on the parent, with its privileges, policies and
// statement triggers.
#pragma once

#include "statements/partition_router.h"

namespace article_upsert {

class PartitionPruning {
public:
    explicit PartitionPruning(PartitionList wanted) : wanted_(wanted) {}

    // The planner calls this when it has read the catalogs for the target or one of its partitions.
    void on_relation_info(PlannerInfo* root, RelOptInfo* rel);

private:
    struct TrueDescription {
        RelOptInfo* rel;
        PartitionScheme scheme;
        PartitionBoundInfo bounds;
        List** key_expressions;
    };

    void describe_by_tableoid(PlannerInfo* root, RelOptInfo* rel);
    void restore(RelOptInfo* rel);

    PartitionList wanted_;
    Vector<TrueDescription> replaced_;
};

} // namespace article_upsert
