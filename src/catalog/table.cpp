#include "catalog/table.h"

#include "catalog/citus.h"
#include "catalog/expressions.h"
#include "catalog/key.h"
#include "catalog/names.h"
#include "catalog/partition_tree.h"
#include "catalog/unsupported.h"
#include "catalog/write_behaviour.h"

namespace article_upsert {
namespace {

void describe_columns(Table& table, Relation relation) {
    table.row_type = CreateTupleDescCopy(RelationGetDescr(relation));
    table.columns = make_array<Column>(table.row_type->natts);

    for (int i = 0; i < table.row_type->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);
        if (attribute->attisdropped)
            continue;

        Node* default_value =
            with_default_arguments(build_column_default(relation, attribute->attnum));
        table.columns[i] = {
            .name = pstrdup(NameStr(attribute->attname)),
            .type = attribute->atttypid,
            .typmod = attribute->atttypmod,
            .collation = attribute->attcollation,
            .base = SqlType::base_of(attribute->atttypid, attribute->atttypmod),
            .storage = Storage::of(attribute->atttypid),
            .not_null = attribute->attnotnull,
            .default_value = reinterpret_cast<Expr*>(default_value),
        };
        table.live.add(i);
        if (attribute->attidentity == ATTRIBUTE_IDENTITY_ALWAYS)
            table.always_identity.add(i);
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

// The engine computes generated columns ahead of a write, when the row is in no table yet.
void resolve_tableoid(Table& table) {
    for (int column : table.generated) {
        Node* expression = reinterpret_cast<Node*>(table.columns[column].default_value);
        Node* resolved = with_tableoid(expression, table.oid);
        if ((table.is_partitioned || !table.can.execute_locally) && !equal(resolved, expression))
            table.generated_by_partition.add(column);
        table.columns[column].default_value = reinterpret_cast<Expr*>(resolved);
    }
}

void describe_temporal_key(Table& table, Relation index) {
    TemporalKey key = {pstrdup(RelationGetRelationName(index)), {}};
    for (int i = 0; i < index->rd_index->indnkeyatts; i++)
        key.columns.add(index->rd_index->indkey.values[i] - 1);
    table.temporal_keys.push_back(key);
    table.referable |= table.sources_of(key.columns);
}

void describe_unique_index(Table& table, Relation index) {
    Form_pg_index form = index->rd_index;
    if (form->indisprimary)
        for (int i = 0; i < form->indnkeyatts; i++)
            table.primary_key.add(form->indkey.values[i] - 1);
    if (!form->indisunique)
        return;

    // One that is not valid yet can become so without any change to the table.
    table.unique_index_oids = lappend_oid(table.unique_index_oids, RelationGetRelid(index));
    if (form->indisexclusion)
        describe_temporal_key(table, index);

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

void describe_index(Table& table, Relation index) {
    describe_unique_index(table, index);
    Form_pg_index form = index->rd_index;
    Oid method = index->rd_rel->relam;
    if (!form->indisvalid || (method != BTREE_AM_OID && method != HASH_AM_OID) ||
        !heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, nullptr))
        return;

    Vector<int> columns;
    for (int i = 0; i < form->indnkeyatts && form->indkey.values[i] > 0; i++)
        columns.push_back(form->indkey.values[i] - 1);
    table.index_columns.push_back(elements(columns));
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
    if (table->is_partitioned)
        table->partitions = make<PartitionTree>(*table);
    for_each_index(relation, [&](Relation index) { describe_index(*table, index); });
    describe_distribution(*table);
    resolve_tableoid(*table);
    describe_write_behaviour(*table, relation);
    return table;
}

} // namespace article_upsert
