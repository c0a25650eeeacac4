#include "pg/hooks.h"

namespace article_upsert {
namespace {

PlannerWrapper planner_wrapper = nullptr;
planner_hook_type next_planner = nullptr;
RelationObserver relation_observer = nullptr;
get_relation_info_hook_type next_relation_info = nullptr;

} // namespace

void wrap_planner(PlannerWrapper wrapper) {
    planner_wrapper = wrapper;
    next_planner = planner_hook != nullptr ? planner_hook : standard_planner;
    planner_hook = [](Query* query, const char* text, int options, ParamListInfo parameters) {
        return planner_wrapper(text,
                               [&] { return next_planner(query, text, options, parameters); });
    };
}

void observe_planned_relations(RelationObserver observer) {
    relation_observer = observer;
    next_relation_info = get_relation_info_hook;
    get_relation_info_hook = [](PlannerInfo* root, Oid relation, bool is_parent, RelOptInfo* rel) {
        if (next_relation_info != nullptr)
            next_relation_info(root, relation, is_parent, rel);
        relation_observer(root, rel);
    };
}

} // namespace article_upsert
