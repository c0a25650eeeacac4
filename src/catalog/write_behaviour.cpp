#include "catalog/write_behaviour.h"

#include "catalog/key.h"
#include "catalog/unsupported.h"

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

void note_triggers(Table& table, const TriggerDesc* triggers) {
    if (triggers == nullptr)
        return;

    for (const Trigger& trigger : std::span(triggers->triggers, triggers->numtriggers)) {
        note_cascade(table, trigger);
        int16 type = trigger.tgtype;
        // An update that moves a row to another partition deletes it from the first.
        bool can_fire = TRIGGER_FOR_INSERT(type) || TRIGGER_FOR_UPDATE(type) ||
                        (TRIGGER_FOR_DELETE(type) && table.is_partitioned);
        if (!can_fire || trigger.tgenabled == TRIGGER_DISABLED ||
            RI_FKey_trigger_type(trigger.tgfoid) != RI_TRIGGER_NONE)
            continue;

        if (TRIGGER_FOR_ROW(type))
            table.is_order_sensitive = true;
        if (TRIGGER_FOR_BEFORE(type))
            table.has_before_trigger = true;
        if (TRIGGER_FOR_BEFORE(type) && TRIGGER_FOR_ROW(type) && TRIGGER_FOR_INSERT(type))
            table.has_before_insert_row_trigger = true;
    }
}

// Notes what the table, or one of its partitions, does when a row is written.
void note_relation(Table& table, Relation relation, const List* family) {
    note_triggers(table, relation->trigdesc);
    note_expressions(table, relation);

    bool is_partition = RelationGetRelid(relation) != table.oid;
    for_each_index(relation, [&](Relation index) {
        Form_pg_index form = index->rd_index;
        bool is_partitions_own = is_partition && !index->rd_rel->relispartition;
        if (!form->indimmediate)
            table.has_deferrable_index = true;
        if (!form->indimmediate || form->indisexclusion || (form->indisunique && is_partitions_own))
            table.is_order_sensitive = true;
    });

    ListCell* cell = nullptr;
    List* foreign_keys = RelationGetFKeyList(relation);
    foreach (cell, foreign_keys)
        if (list_member_oid(family, lfirst_node(ForeignKeyCacheInfo, cell)->confrelid))
            table.is_order_sensitive = true;
}

} // namespace

void describe_write_behaviour(Table& table, Relation relation) {
    // A volatile default sees its statement's earlier rows, and may be drawn in any order.
    for (int column : table.with_default)
        table.is_order_sensitive |= may_read_table(table.columns[column].default_value, false);

    if (table.is_partitioned)
        table.partitions =
            list_delete_first(find_all_inheritors(table.oid, AccessShareLock, nullptr));

    List* family = lappend_oid(list_copy(table.partitions), table.oid);
    if (relation->rd_rel->relispartition)
        family = list_concat(family, get_partition_ancestors(table.oid));
    note_relation(table, relation, family);

    ListCell* cell = nullptr;
    foreach (cell, table.partitions) {
        Relation partition = relation_open(lfirst_oid(cell), NoLock);
        refuse_unsupported_partition(table.name, partition->rd_rel);
        note_relation(table, partition, family);
        relation_close(partition, NoLock);
    }
}

} // namespace article_upsert
