#include "statements/access_paths.h"

namespace article_upsert {
namespace {

// For a set, the only path needs the ctid from the outer row, and so only a nested loop can join
// it.
bool use_tid_scan(PlannerInfo* root, RelOptInfo* rel) {
    List* usual = std::exchange(rel->pathlist, NIL);
    create_tidscan_paths(root, rel);
    if (rel->pathlist != NIL)
        return true;
    rel->pathlist = usual;
    return false;
}

// Returns a plain scan of this index that some condition narrows, or NULL.
IndexPath* path_through(PlannerInfo* root, RelOptInfo* rel, IndexOptInfo* index) {
    List* indexes = std::exchange(rel->indexlist, lappend(NIL, index));
    List* usual = std::exchange(rel->pathlist, NIL);
    // A bitmap path that looked cheaper would push the plain one out of the list.
    index->amhasgetbitmap = false;
    create_index_paths(root, rel);
    rel->indexlist = indexes;
    List* paths = std::exchange(rel->pathlist, usual);

    ListCell* cell = nullptr;
    foreach (cell, paths) {
        auto* path = static_cast<IndexPath*>(lfirst(cell));
        if (IsA(path, IndexPath) && path->path.param_info == nullptr && path->indexclauses != NIL)
            return path;
    }
    return nullptr;
}

bool is_index_of(const Key& key, const RelOptInfo* rel, const IndexOptInfo* index) {
    if (rel->reloptkind != RELOPT_OTHER_MEMBER_REL)
        return index->indexoid == key.index;
    return index->unique && list_member_oid(get_partition_ancestors(index->indexoid), key.index);
}

bool allows_one_value(const Key& key, const IndexOptInfo* index, const IndexClause* clause) {
    Expr* condition = linitial_node(RestrictInfo, clause->indexquals)->clause;
    if (IsA(condition, NullTest))
        return key.nulls_not_distinct && castNode(NullTest, condition)->nulltesttype == IS_NULL;
    return IsA(condition, OpExpr) &&
           get_op_opfamily_strategy(castNode(OpExpr, condition)->opno,
                                    index->opfamily[clause->indexcol]) == BTEqualStrategyNumber;
}

bool finds_one_entry(const Key& key, const IndexPath* path) {
    BitSet<INDEX_MAX_KEYS> fixed;
    ListCell* cell = nullptr;
    foreach (cell, path->indexclauses) {
        auto* clause = lfirst_node(IndexClause, cell);
        if (allows_one_value(key, path->indexinfo, clause))
            fixed.add(clause->indexcol);
    }
    return fixed.size() == path->indexinfo->nkeycolumns;
}

// Each branch of a lookup has the conditions of one key, which is the one that this finds.
bool use_index_of_key(const Statement& statement, PlannerInfo* root, RelOptInfo* rel) {
    for (int number : statement.kind.keys) {
        const Key& key = statement.keys[number];
        ListCell* cell = nullptr;
        foreach (cell, rel->indexlist) {
            auto* index = lfirst_node(IndexOptInfo, cell);
            IndexPath* path =
                is_index_of(key, rel, index) ? path_through(root, rel, index) : nullptr;
            if (path != nullptr && finds_one_entry(key, path)) {
                rel->pathlist = lappend(NIL, path);
                return true;
            }
        }
    }
    return false;
}

// Any index that helps beats a sequential scan, however small the table is today.
void use_cheapest_index(PlannerInfo* root, RelOptInfo* rel) {
    IndexPath* cheapest = nullptr;
    ListCell* cell = nullptr;
    foreach (cell, rel->indexlist) {
        IndexPath* path = path_through(root, rel, lfirst_node(IndexOptInfo, cell));
        if (path != nullptr &&
            (cheapest == nullptr || path->path.total_cost < cheapest->path.total_cost))
            cheapest = path;
    }
    if (cheapest != nullptr)
        rel->pathlist = lappend(NIL, cheapest);
}

} // namespace

bool choose_access_path(const Statement& statement, PlannerInfo* root, RelOptInfo* rel) {
    bool has_ctid = std::any_of(statement.inputs.begin(), statement.inputs.end(),
                                [](Field input) { return input.role == Field::Role::ctid; });
    if ((has_ctid && use_tid_scan(root, rel)) || use_index_of_key(statement, root, rel))
        return true;
    use_cheapest_index(root, rel);
    return false;
}

} // namespace article_upsert
