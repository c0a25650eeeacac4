#include "catalog/write_behaviour.h"

#include "catalog/key.h"
#include "catalog/partition_tree.h"

namespace article_upsert {
namespace {

bool may_run_queries(Oid function, void* volatile_too) {
    HeapTuple entry = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    if (!HeapTupleIsValid(entry))
        elog(ERROR, "cache lookup failed for function %u", function);
    auto* form = reinterpret_cast<Form_pg_proc>(GETSTRUCT(entry));
    bool counts = form->provolatile == PROVOLATILE_STABLE ||
                  (form->provolatile == PROVOLATILE_VOLATILE && *static_cast<bool*>(volatile_too));
    bool result = counts && function >= FirstNormalObjectId && form->prolang != ClanguageId &&
                  form->prolang != INTERNALlanguageId;
    ReleaseSysCache(entry);
    return result;
}

bool finds_query(Node* node, void* volatile_too) {
    return node != nullptr &&
           (IsA(node, SubLink) || check_functions_in_node(node, may_run_queries, volatile_too) ||
            any_child_expression(node, finds_query, volatile_too));
}

// Whether the expression might look at the table, and so at the rows written before.
bool may_read_table(void* expression, bool volatile_too = true) {
    return finds_query(static_cast<Node*>(expression), &volatile_too);
}

void note_expressions(Table& table, Relation relation) {
    if (const TupleConstr* constraints = RelationGetDescr(relation)->constr)
        for (const ConstrCheck& check : std::span(constraints->check, constraints->num_check))
            table.is_order_sensitive |= may_read_table(stringToNode(check.ccbin));

    ListCell* cell = nullptr;
    foreach (cell, relation->rd_rsdesc != nullptr ? relation->rd_rsdesc->policies : NIL) {
        auto* policy = static_cast<RowSecurityPolicy*>(lfirst(cell));
        table.has_order_sensitive_policy |=
            may_read_table(policy->qual) || may_read_table(policy->with_check_qual);
    }
}

void note_cascade(Table& table, const Trigger& trigger) {
    if (trigger.tgfoid == F_RI_FKEY_CASCADE_UPD || trigger.tgfoid == F_RI_FKEY_SETNULL_UPD ||
        trigger.tgfoid == F_RI_FKEY_SETDEFAULT_UPD)
        for (const Key& key : table.unique_indexes)
            if (key.index == trigger.tgconstrindid)
                table.cascading |= key.sources;
}

void note_trigger(Table& table, const Trigger& trigger) {
    note_cascade(table, trigger);
    int16 type = trigger.tgtype;
    // An update that moves a row to another partition deletes it from the first.
    bool can_fire = TRIGGER_FOR_INSERT(type) || TRIGGER_FOR_UPDATE(type) ||
                    (TRIGGER_FOR_DELETE(type) && table.is_partitioned);
    if (!can_fire || trigger.tgenabled == TRIGGER_DISABLED ||
        RI_FKey_trigger_type(trigger.tgfoid) != RI_TRIGGER_NONE)
        return;

    if (TRIGGER_FOR_ROW(type))
        table.is_order_sensitive = true;
    if (TRIGGER_FOR_BEFORE(type))
        table.has_before_trigger = true;
    if (TRIGGER_FOR_BEFORE(type) && TRIGGER_FOR_ROW(type) && TRIGGER_FOR_INSERT(type))
        table.has_before_insert_row_trigger = true;
}

// A foreign key within the table holds for a set even if a child comes before its parent.
void note_reference(Table& table, Oid referenced) {
    table.is_order_sensitive |= referenced == table.oid ||
                                (table.is_partitioned && table.partitions->has(referenced)) ||
                                (get_rel_relispartition(table.oid) &&
                                 list_member_oid(get_partition_ancestors(table.oid), referenced));
}

void note_relation(Table& table, Relation relation) {
    if (const TriggerDesc* triggers = relation->trigdesc)
        for (const Trigger& trigger : std::span(triggers->triggers, triggers->numtriggers))
            note_trigger(table, trigger);
    note_expressions(table, relation);

    for_each_index(relation, [&](Relation index) {
        table.has_deferrable_index |= !index->rd_index->indimmediate;
        table.is_order_sensitive |=
            !index->rd_index->indimmediate || index->rd_index->indisexclusion;
    });

    // A copy, as an invalidation frees the relcache's list.
    ListCell* cell = nullptr;
    List* foreign_keys = copy_node(RelationGetFKeyList(relation));
    foreach (cell, foreign_keys)
        note_reference(table, lfirst_node(ForeignKeyCacheInfo, cell)->confrelid);
}

// A partition's own policies do not apply to statements on its parent.
void note_partitions(Table& table, const PartitionTraits& traits) {
    for (const TriggerTraits& trigger : traits.triggers)
        note_trigger(table, trigger.as_trigger());
    for (std::string_view check : traits.checks)
        table.is_order_sensitive |= may_read_table(stringToNode(check.data()));
    for (Oid referenced : traits.referenced_tables)
        note_reference(table, referenced);
    table.has_deferrable_index |= traits.has_deferrable_index;
    table.is_order_sensitive |= traits.has_deferrable_index || traits.has_unique_constraint;
}

} // namespace

void describe_write_behaviour(Table& table, Relation relation) {
    // A volatile default sees its statement's earlier rows, and may be drawn in any order.
    for (int column : table.with_default)
        table.is_order_sensitive |= may_read_table(table.columns[column].default_value, false);

    note_relation(table, relation);
    if (table.is_partitioned)
        for (const PartitionTraits& traits : table.partitions->traits())
            note_partitions(table, traits);
}

} // namespace article_upsert
