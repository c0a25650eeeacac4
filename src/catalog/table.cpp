#include "catalog/table.h"

#include "catalog/citus.h"
#include "catalog/key.h"
#include "catalog/names.h"

namespace article_upsert {
namespace {

void refuse_unsupported(Relation relation) {
    const char* name = RelationGetRelationName(relation);

    if (relation->rd_rules != nullptr)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot upsert into table \"%s\" because it has rules", name));
    if (relation->rd_rel->relkind == RELKIND_RELATION &&
        find_inheritance_children(RelationGetRelid(relation), NoLock) != NIL)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot upsert into table \"%s\" because it has inheritance children", name),
                errdetail("A unique index does not cover the rows of child tables."));
}

void describe_columns(Table& table, Relation relation) {
    table.row_type = CreateTupleDescCopy(RelationGetDescr(relation));
    table.columns = make_array<Column>(table.row_type->natts);

    for (int i = 0; i < table.row_type->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);
        if (attribute->attisdropped)
            continue;

        Node* default_value = build_column_default(relation, attribute->attnum);
        table.columns[i] = {
            .name = pstrdup(NameStr(attribute->attname)),
            .type = attribute->atttypid,
            .typmod = attribute->atttypmod,
            .collation = attribute->attcollation,
            .base = SqlType::base_of(attribute->atttypid, attribute->atttypmod),
            .storage = {attribute->attlen, attribute->attbyval},
            .not_null = attribute->attnotnull,
            .default_value = reinterpret_cast<Expr*>(default_value),
        };
        table.live.add(i);
        if (attribute->attgenerated != '\0') {
            table.generated.add(i);
        } else if (default_value != nullptr) {
            table.with_default.add(i);
            if (contain_volatile_functions(default_value))
                table.with_volatile_default.add(i);
        }
    }
    table.by_name = sort_columns_by_name(table);
}

template <typename Visit>
void for_each_index(Relation relation, Visit visit) {
    ListCell* cell = nullptr;
    List* indexes = RelationGetIndexList(relation);
    foreach (cell, indexes) {
        Relation index = index_open(lfirst_oid(cell), AccessShareLock);
        visit(index);
        index_close(index, AccessShareLock);
    }
}

void describe_unique_index(Table& table, Relation index) {
    Form_pg_index form = index->rd_index;
    if (form->indisprimary)
        for (int i = 0; i < form->indnkeyatts; i++)
            table.primary_key.add(form->indkey.values[i] - 1);
    if (!form->indisunique)
        return;

    std::optional<Key> key = key_of_index(table, index);
    if (!key) {
        table.is_order_sensitive = true;
        return;
    }

    table.unique_reach |= key->reach;
    if (form->indisvalid)
        table.unique_indexes.push_back(*key);
    else
        table.unusable_reach |= key->reach;

    auto is_plain = [](const KeyPart& part) { return part.column != no_column; };
    if (key->predicate.empty() && std::all_of(key->parts.begin(), key->parts.end(), is_plain))
        table.referable |= key->sources;
}

void note_triggers(Table& table, const TriggerDesc* triggers) {
    if (triggers == nullptr)
        return;

    for (const Trigger& trigger : std::span(triggers->triggers, triggers->numtriggers)) {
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
void note_write_behaviour(Table& table, Relation relation, const List* family) {
    note_triggers(table, relation->trigdesc);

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

void describe_family(Table& table, Relation relation) {
    if (table.is_partitioned)
        table.partitions =
            list_delete_first(find_all_inheritors(table.oid, AccessShareLock, nullptr));

    List* family = lappend_oid(list_copy(table.partitions), table.oid);
    if (relation->rd_rel->relispartition)
        family = list_concat(family, get_partition_ancestors(table.oid));
    note_write_behaviour(table, relation, family);

    ListCell* cell = nullptr;
    foreach (cell, table.partitions) {
        Relation partition = relation_open(lfirst_oid(cell), NoLock);
        if (partition->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot upsert into table \"%s\" because it has foreign partitions",
                           table.name));
        note_write_behaviour(table, partition, family);
        relation_close(partition, NoLock);
    }
}

} // namespace

ColumnSet columns_read_by(Expr* expression) {
    Bitmapset* attributes = nullptr;
    pull_varattnos(reinterpret_cast<Node*>(expression), 1, &attributes);

    ColumnSet columns;
    for (int i = -1; (i = bms_next_member(attributes, i)) >= 0;)
        if (int number = i + FirstLowInvalidHeapAttributeNumber; number > 0)
            columns.add(number - 1);
    bms_free(attributes);
    return columns;
}

ColumnSet Table::sources_of(const ColumnSet& read) const {
    ColumnSet sources = read - generated;
    ColumnSet computed = read & generated;
    for (int column : computed)
        sources |= columns_read_by(columns[column].default_value);
    return sources;
}

bool Table::is_made_of(Oid relation) const {
    return relation == oid || list_member_oid(partitions, relation) ||
           std::any_of(unique_indexes.begin(), unique_indexes.end(),
                       [&](const Key& key) { return key.index == relation; });
}

void require_table(Relation relation) {
    char kind = relation->rd_rel->relkind;
    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" is not a table", RelationGetRelationName(relation)),
                errdetail("The target of an upsert must be a plain or partitioned table."));
}

const Table* describe_table(Relation relation) {
    refuse_unsupported(relation);

    auto* table = make<Table>();
    table->oid = RelationGetRelid(relation);
    table->name = pstrdup(RelationGetRelationName(relation));
    table->is_partitioned = relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
    describe_columns(*table, relation);
    for_each_index(relation, [&](Relation index) { describe_unique_index(*table, index); });
    describe_family(*table, relation);
    describe_distribution(*table);
    return table;
}

} // namespace article_upsert
