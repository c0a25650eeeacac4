#include "catalog/partition_traits.h"

#include "catalog/expressions.h"
#include "catalog/names.h"
#include "catalog/unsupported.h"

namespace article_upsert {
namespace {

// Calls visit(tuple, descriptor) for a relation's rows in a catalog. The index begins with
// "column".
template <typename Visit>
void for_each_catalog_row(Oid catalog_oid, Oid index, AttrNumber column, Oid relation,
                          Visit visit) {
    Relation catalog = relation_open(catalog_oid, AccessShareLock);
    ScanKeyData key;
    ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relation));
    SysScanDesc scan = systable_beginscan(catalog, index, true, nullptr, 1, &key);
    while (HeapTuple tuple = systable_getnext(scan))
        visit(tuple, RelationGetDescr(catalog));
    systable_endscan(scan);
    relation_close(catalog, AccessShareLock);
}

template <typename T>
void add_once(Vector<T>& list, const T& member) {
    if (std::find(list.begin(), list.end(), member) == list.end())
        list.push_back(member);
}

ColumnSet columns_of_target(const Table& table, Oid partition, const int2vector& numbers) {
    ColumnSet columns;
    for (int16 number : std::span(+numbers.values, numbers.dim1))
        if (const char* name = get_attname(partition, number, true))
            if (int column = find_column(table, name); column != no_column)
                columns.add(column);
    return columns;
}

// An index that has just been dropped has none.
ColumnSet columns_of_index(const Table& table, Oid partition, Oid index) {
    HeapTuple entry = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));
    if (!HeapTupleIsValid(entry))
        return {};
    auto* form = reinterpret_cast<Form_pg_index>(GETSTRUCT(entry));
    return columns_of_target(table, partition,
                             *buildint2vector(form->indkey.values, form->indnkeyatts));
}

void read_triggers(const Table& table, Oid partition, PartitionTraits& traits) {
    auto read = [&](HeapTuple tuple, TupleDesc /*unused*/) {
        auto* form = reinterpret_cast<Form_pg_trigger>(GETSTRUCT(tuple));
        TriggerTraits trigger = {form->tgfoid, form->tgtype, form->tgenabled,
                                 columns_of_target(table, partition, form->tgattr)};
        if (RI_FKey_trigger_type(form->tgfoid) == RI_TRIGGER_PK)
            traits.referenced |= columns_of_index(table, partition, form->tgconstrindid);
        add_once(traits.triggers, trigger);
    };
    for_each_catalog_row(TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid,
                         partition, read);
}

bool calls_users_function(const char* expression) {
    ListCell* cell = nullptr;
    List* functions = functions_in(stringToNode(expression));
    foreach (cell, functions)
        if (lfirst_oid(cell) >= FirstNormalObjectId)
            return true;
    return false;
}

void read_constraints(Oid partition, PartitionTraits& traits) {
    auto read = [&](HeapTuple tuple, TupleDesc type) {
        auto* form = reinterpret_cast<Form_pg_constraint>(GETSTRUCT(tuple));
        if (form->contype == CONSTRAINT_FOREIGN && !OidIsValid(form->conparentid))
            add_once(traits.referenced_tables, form->confrelid);
        if (form->contype != CONSTRAINT_CHECK || form->coninhcount > 0)
            return;
        bool is_null = false;
        Datum stored = heap_getattr(tuple, Anum_pg_constraint_conbin, type, &is_null);
        Assert(!is_null);
        const char* check = TextDatumGetCString(stored);
        if (calls_users_function(check))
            traits.checks.emplace_back(check);
    };
    for_each_catalog_row(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
                         Anum_pg_constraint_conrelid, partition, read);
}

void read_indexes(Oid partition, PartitionTraits& traits) {
    auto read = [&](HeapTuple tuple, TupleDesc /*unused*/) {
        auto* form = reinterpret_cast<Form_pg_index>(GETSTRUCT(tuple));
        if (!form->indislive || !(form->indisunique || form->indisexclusion))
            return;
        traits.has_deferrable_index |= !form->indimmediate;
        traits.has_unique_constraint |= !get_rel_relispartition(form->indexrelid);
    };
    for_each_catalog_row(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, partition,
                         read);
}

void read_columns(const Table& table, Oid partition, PartitionTraits& traits) {
    auto read = [&](HeapTuple tuple, TupleDesc /*unused*/) {
        auto* form = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(tuple));
        if (form->attgenerated == '\0' || form->attisdropped)
            return;
        int column = find_column(table, NameStr(form->attname));
        traits.has_generated_column |= column == no_column || !table.generated.has(column);
    };
    for_each_catalog_row(AttributeRelationId, AttributeRelidNumIndexId, Anum_pg_attribute_attrelid,
                         partition, read);
}

// Returns the expression of each column that the table generates, as one over the table's columns.
std::span<Node*> generation_expressions(const Table& table, Oid relation) {
    std::span<Node*> expressions = make_array<Node*>(table.width());
    auto column_of = [&](AttrNumber number) {
        const char* name = get_attname(relation, number, true);
        return name != nullptr ? find_column(table, name) : no_column;
    };
    auto read = [&](HeapTuple tuple, TupleDesc type) {
        int column = column_of(reinterpret_cast<Form_pg_attrdef>(GETSTRUCT(tuple))->adnum);
        if (column == no_column || !table.generated.has(column))
            return;
        bool is_null = false;
        expressions[column] = static_cast<Node*>(stringToNode(
            TextDatumGetCString(heap_getattr(tuple, Anum_pg_attrdef_adbin, type, &is_null))));
        ListCell* cell = nullptr;
        List* reads = pull_var_clause(expressions[column], 0);
        foreach (cell, reads)
            if (Var* var = lfirst_node(Var, cell); var->varattno > 0)
                var->varattno = static_cast<AttrNumber>(column_of(var->varattno) + 1);
    };
    for_each_catalog_row(AttrDefaultRelationId, AttrDefaultIndexId, Anum_pg_attrdef_adrelid,
                         relation, read);
    return expressions;
}

void compare_generation(const Table& table, Oid partition, PartitionTraits& traits) {
    std::span<Node*> parents = generation_expressions(table, table.oid);
    std::span<Node*> own = generation_expressions(table, partition);
    for (int column : table.generated)
        if (!equal(parents[column], own[column]))
            traits.generated_otherwise.add(column);
}

} // namespace

Trigger TriggerTraits::as_trigger() const {
    Vector<int16> attributes;
    for (int column : update_of)
        attributes.push_back(static_cast<int16>(column + 1));

    Trigger trigger = {};
    trigger.tgfoid = function;
    trigger.tgtype = type;
    trigger.tgenabled = enabled;
    trigger.tgattr = attributes.data();
    trigger.tgnattr = static_cast<int16>(attributes.size());
    return trigger;
}

PartitionTraits PartitionTraits::copy() const {
    PartitionTraits result;
    result.triggers.assign(triggers.begin(), triggers.end());
    for (std::string_view check : checks)
        result.checks.emplace_back(pstrdup(check.data()));
    result.referenced_tables.assign(referenced_tables.begin(), referenced_tables.end());
    result.referenced = referenced;
    result.has_unique_constraint = has_unique_constraint;
    result.has_deferrable_index = has_deferrable_index;
    result.has_generated_column = has_generated_column;
    result.generated_otherwise = generated_otherwise;
    return result;
}

std::optional<PartitionTraits> read_partition_traits(const Table& table, Oid partition) {
    HeapTuple entry = SearchSysCache1(RELOID, ObjectIdGetDatum(partition));
    if (!HeapTupleIsValid(entry))
        return std::nullopt;
    FormData_pg_class form = {};
    memcpy(&form, GETSTRUCT(entry), CLASS_TUPLE_SIZE);
    ReleaseSysCache(entry);
    if (!form.relispartition)
        return std::nullopt;
    refuse_unsupported_partition(table.name, &form);

    PartitionTraits traits;
    if (form.relhastriggers)
        read_triggers(table, partition, traits);
    // A foreign key has triggers, unless it is on a partitioned table.
    if (form.relchecks > 0 || form.relhastriggers || form.relkind == RELKIND_PARTITIONED_TABLE)
        read_constraints(partition, traits);
    read_indexes(partition, traits);
    if (partitions_can_generate_columns)
        read_columns(table, partition, traits);
    else if (!table.generated.empty())
        compare_generation(table, partition, traits);
    return traits;
}

} // namespace article_upsert
