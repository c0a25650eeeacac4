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

// Returns whether the expression might look at the table, and so at the rows written before.
bool may_read_table(void* expression, bool volatile_too = true) {
    return finds_query(static_cast<Node*>(expression), &volatile_too);
}

void note_defaults(Table& table) {
    // A volatile default is never evaluated ahead of its insert.
    for (int column : table.with_default)
        if (may_read_table(table.columns[column].default_value, false))
            table.with_querying_default.add(column);
    table.is_order_sensitive |= !table.can.execute_locally && !table.with_querying_default.empty();

    // Any user's type may be a domain or hold one, and a domain can gain a check at any time.
    table.input_may_run_queries = !table.with_querying_default.empty();
    for (int column : table.live)
        table.input_may_run_queries |= table.columns[column].type >= FirstNormalObjectId;
}

// The queries of checks and policies that run on another server cannot be watched.
void note_remote_expressions(Table& table, Relation relation) {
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

// Returns whether a foreign key's trigger carries a change on to the rows that refer to this
// table's.
bool is_cascade(const Trigger& trigger) {
    return trigger.tgfoid != F_RI_FKEY_NOACTION_UPD && trigger.tgfoid != F_RI_FKEY_RESTRICT_UPD &&
           trigger.tgfoid != F_RI_FKEY_NOACTION_DEL && trigger.tgfoid != F_RI_FKEY_RESTRICT_DEL;
}

void note_referring_key(Table& table, const Trigger& trigger) {
    ColumnSet columns;
    for (const Key& key : table.unique_indexes)
        if (key.index == trigger.tgconstrindid)
            columns = key.sources;
    table.referenced |= columns;

    if (table.can.execute_locally || !is_cascade(trigger))
        return;
    table.has_unwatched_writers = true;
    if (TRIGGER_FOR_DELETE(trigger.tgtype))
        table.has_order_sensitive_deletes = true;
    else
        table.cascading |= columns;
}

void note_trigger(Table& table, const Trigger& trigger) {
    if (RI_FKey_trigger_type(trigger.tgfoid) == RI_TRIGGER_PK)
        note_referring_key(table, trigger);
    if (trigger.tgenabled == TRIGGER_DISABLED ||
        RI_FKey_trigger_type(trigger.tgfoid) != RI_TRIGGER_NONE)
        return;

    int16 type = trigger.tgtype;
    bool on_insert = TRIGGER_FOR_INSERT(type);
    bool on_delete = TRIGGER_FOR_DELETE(type);
    // An update that moves a row to another partition deletes it from the first and inserts it.
    bool on_update = TRIGGER_FOR_UPDATE(type) || (table.is_partitioned && (on_insert || on_delete));

    if (!table.can.execute_locally || !uses_executor_only(trigger.tgfoid)) {
        table.is_order_sensitive |= on_insert || on_update;
        table.has_order_sensitive_deletes |= on_delete;
        table.has_unwatched_writers = true;
    }
    for (AttrNumber number : std::span(trigger.tgattr, trigger.tgnattr))
        table.update_of |= table.sources_of(ColumnSet::of(number - 1));

    if (!TRIGGER_FOR_BEFORE(type))
        return;
    table.has_before_trigger |= on_insert || on_update;
    if (TRIGGER_FOR_ROW(type)) {
        table.has_before_insert_row_trigger |= on_insert;
        table.has_before_update_row_trigger |= on_update;
        table.has_before_delete_row_trigger |= on_delete;
        table.rewrites_rows |= on_insert || on_update;
    }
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
    if (!table.can.execute_locally)
        note_remote_expressions(table, relation);

    for_each_index(relation, [&](Relation index) {
        table.has_deferrable_index |= !index->rd_index->indimmediate;
        table.is_order_sensitive |=
            !index->rd_index->indimmediate || index->rd_index->indisexclusion;
    });

    // We walk a copy, as an invalidation frees the relcache's list.
    ListCell* cell = nullptr;
    List* foreign_keys = copy_node(RelationGetFKeyList(relation));
    foreach (cell, foreign_keys) {
        const ForeignKeyCacheInfo& foreign_key = *lfirst_node(ForeignKeyCacheInfo, cell);
        note_reference(table, foreign_key.confrelid);
        for (AttrNumber number : std::span(+foreign_key.conkey, foreign_key.nkeys))
            table.referring.add(number - 1);
        if (foreign_key.confrelid != table.oid)
            continue;
        if (std::optional<SelfReference> reference = describe_self_reference(table, foreign_key))
            table.self_references.push_back(*reference);
    }
}

// A partition's own policies do not apply to statements on its parent.
void note_partitions(Table& table, const PartitionTraits& traits) {
    for (const TriggerTraits& trigger : traits.triggers)
        note_trigger(table, trigger.as_trigger());
    for (std::string_view check : traits.checks)
        table.is_order_sensitive |=
            !table.can.execute_locally && may_read_table(stringToNode(check.data()));
    table.rewrites_rows |= traits.has_generated_column;
    table.generated_by_partition |= traits.generated_otherwise;
    table.referenced |= table.sources_of(traits.referenced);
    for (Oid referenced : traits.referenced_tables)
        note_reference(table, referenced);
    table.has_deferrable_index |= traits.has_deferrable_index;
    table.is_order_sensitive |= traits.has_deferrable_index || traits.has_unique_constraint;
}

} // namespace

bool uses_executor_only(Oid function) {
    if (function < FirstGenbkiObjectId)
        return true;
    HeapTuple entry = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    if (!HeapTupleIsValid(entry))
        elog(ERROR, "cache lookup failed for function %u", function);
    bool result = reinterpret_cast<Form_pg_proc>(GETSTRUCT(entry))->prolang != ClanguageId;
    if (!result) {
        bool is_null = false;
        std::string_view library =
            TextDatumGetCString(SysCacheGetAttr(PROCOID, entry, Anum_pg_proc_probin, &is_null));
        result = library == "$libdir/moddatetime" || library == "$libdir/insert_username";
    }
    ReleaseSysCache(entry);
    return result;
}

void describe_write_behaviour(Table& table, Relation relation) {
    note_defaults(table);
    note_relation(table, relation);
    if (table.is_partitioned)
        for (const PartitionTraits& traits : table.partitions->traits())
            note_partitions(table, traits);
    table.rewrites_rows |= !table.generated_by_partition.empty();
}

} // namespace article_upsert
