// Keeps the planner from skipping a repeated call.
//
// In "FROM clicks, upsert(...)" the planner may put a Memoize node above the call, although the
// function is volatile. A row with the same arguments as an earlier one then gets that row's
// result, and is never written. The planner does rule the node out above a relation whose output is
// volatile, so we say that of each relation that makes a call, and of no other.
//
// The support function is told only in which query level a call is, and for a sublink that is
// before the relations around it exist. So it notes the level, and a hook looks at the relations.
#include "api/planner_support.h"

#include "pg/memory.h"

namespace article_upsert {
namespace {

// A query level that makes a call, itself or in a subquery. The note goes with the planner's
// memory.
struct CallingLevel {
    dlist_node node;
    const PlannerInfo* root;
    MemoryContextCallback on_reset;
};

dlist_head calling_levels = DLIST_STATIC_INIT(calling_levels);
set_rel_pathlist_hook_type next_pathlist_hook = nullptr;

bool makes_call(const PlannerInfo* root) {
    for (dlist_node* node = calling_levels.head.next; node != &calling_levels.head;
         node = node->next)
        if (reinterpret_cast<CallingLevel*>(node)->root == root)
            return true;
    return false;
}

void note_call(PlannerInfo* root) {
    // An expression that is planned outside any query has no root, or one without a context.
    for (; root != nullptr && root->planner_cxt != nullptr && !makes_call(root);
         root = root->parent_root) {
        auto* level = in_context(root->planner_cxt, [] { return make<CallingLevel>(); });
        level->root = root;
        level->on_reset.func = [](void* node) { dlist_delete(static_cast<dlist_node*>(node)); };
        level->on_reset.arg = &level->node;
        MemoryContextRegisterResetCallback(root->planner_cxt, &level->on_reset);
        dlist_push_head(&calling_levels, &level->node);
    }
}

bool has_calling_subplan(Node* node, void* root) {
    if (node == nullptr)
        return false;
    if (IsA(node, RestrictInfo))
        node = reinterpret_cast<Node*>(castNode(RestrictInfo, node)->clause);
    if (IsA(node, SubPlan) &&
        makes_call(list_nth_node(PlannerInfo, static_cast<PlannerInfo*>(root)->glob->subroots,
                                 castNode(SubPlan, node)->plan_id - 1)))
        return true;
    return any_child_expression(node, has_calling_subplan, root);
}

bool relation_makes_call(PlannerInfo* root, const RelOptInfo& rel, const RangeTblEntry& entry) {
    auto may_call = [&](void* expressions) {
        auto* node = static_cast<Node*>(expressions);
        return contain_volatile_functions(node) || has_calling_subplan(node, root);
    };
    return makes_call(rel.subroot) || may_call(entry.functions) || may_call(entry.values_lists) ||
           may_call(entry.tablefunc) || may_call(entry.tablesample) ||
           may_call(rel.baserestrictinfo);
}

void forbid_memoize(PlannerInfo* root, RelOptInfo* rel, Index number, RangeTblEntry* entry) {
    if (next_pathlist_hook != nullptr)
        next_pathlist_hook(root, rel, number, entry);
    if (root->simple_rel_array_size <= 2 || !makes_call(root) ||
        !relation_makes_call(root, *rel, *entry))
        return;

    rel->reltarget->has_volatile_expr = VOLATILITY_VOLATILE;
    // A branch of UNION ALL is joined as a part of the whole.
    if (rel->top_parent_relids != nullptr)
        find_base_rel(root, bms_singleton_member(rel->top_parent_relids))
            ->reltarget->has_volatile_expr = VOLATILITY_VOLATILE;
}

} // namespace

void install_support_hook() {
    next_pathlist_hook = std::exchange(set_rel_pathlist_hook, forbid_memoize);
}

extern "C" {

PG_FUNCTION_INFO_V1(upsert_support);
Datum upsert_support(PG_FUNCTION_ARGS) {
    auto* request = reinterpret_cast<Node*>(PG_GETARG_POINTER(0));
    // Every call is simplified, but a function in FROM may then still be in a subquery that is
    // about to be pulled up. Such a function is costed in its final level.
    if (IsA(request, SupportRequestSimplify))
        note_call(castNode(SupportRequestSimplify, request)->root);
    else if (IsA(request, SupportRequestCost))
        note_call(castNode(SupportRequestCost, request)->root);
    PG_RETURN_POINTER(nullptr);
}
}

} // namespace article_upsert
