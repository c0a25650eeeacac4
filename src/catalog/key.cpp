#include "catalog/key.h"

#include "catalog/foreign_keys.h"
#include "catalog/names.h"

namespace article_upsert {
namespace {

// The relcache's copies are simplified for the planner; these must pass through the parser.
Node* stored_expression(Relation index, AttrNumber attribute) {
    bool is_null = false;
    Datum source = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, attribute, &is_null);
    return is_null ? nullptr : static_cast<Node*>(stringToNode(TextDatumGetCString(source)));
}

bool reads_whole_row(Node* expression) {
    Bitmapset* attributes = nullptr;
    pull_varattnos(expression, 1, &attributes);
    return bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, attributes);
}

Expr* column_expression(const Table& table, int column) {
    const Column& described = table.columns[column];
    return &makeVar(1, static_cast<AttrNumber>(column + 1), described.type, described.typmod,
                    described.collation, 0)
                ->xpr;
}

KeyPart make_part(Expr* expression, Oid operator_family, Oid operand_type, Oid collation) {
    SqlType base = SqlType::base_of(exprType(reinterpret_cast<Node*>(expression)));
    Oid equality =
        get_opfamily_member(operator_family, operand_type, operand_type, BTEqualStrategyNumber);
    if (!OidIsValid(equality))
        elog(ERROR, "missing equality operator in operator family %u", operator_family);

    return {
        .expression = expression,
        .column = IsA(expression, Var) ? castNode(Var, expression)->varattno - 1 : no_column,
        .base = base,
        .storage = Storage::of(base.type),
        .operator_family = operator_family,
        .operand_type = operand_type,
        .equality = equality,
        .collation = collation,
    };
}

KeyPart make_column_part(const Table& table, int column) {
    const Column& described = table.columns[column];
    Oid operator_class = GetDefaultOpClass(described.type, BTREE_AM_OID);
    if (!OidIsValid(operator_class))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
                errmsg("column \"%s\" of table \"%s\" cannot be a key", described.name.data(),
                       table.name),
                errdetail("Its type %s has no default B-tree operator class.",
                          format_type_be(described.type)));

    return make_part(column_expression(table, column), get_opclass_family(operator_class),
                     get_opclass_input_type(operator_class), described.collation);
}

void set_parts(const Table& table, Key& key, Vector<KeyPart>& parts) {
    key.parts = elements(parts);
    key.columns = {};
    for (const KeyPart& part : key.parts)
        key.columns |= columns_read_by(part.expression);
    key.sources = table.sources_of(key.columns);

    key.is_plain = key.predicate.empty() && !key.columns.overlaps(table.generated) &&
                   std::ranges::count(key.parts, no_column, &KeyPart::column) == 0;

    key.reach = key.columns | key.sources;
    for (const Condition& condition : key.predicate)
        key.reach |= columns_read_by(condition.expression) | condition.sources;
}

void split_conditions(const Table& table, Expr* predicate, Vector<Condition>& conditions) {
    check_stack_depth();
    if (!is_andclause(predicate)) {
        conditions.push_back({predicate, table.sources_of(columns_read_by(predicate))});
        return;
    }
    ListCell* cell = nullptr;
    foreach (cell, castNode(BoolExpr, predicate)->args)
        split_conditions(table, static_cast<Expr*>(lfirst(cell)), conditions);
}

int require_routing_part(const Table& table, const Key& key) {
    for (int number = key.first_part; const KeyPart& part : key.parts) {
        if (part.column == table.routing_column)
            return number;
        number++;
    }
    ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
            errmsg("key (%s) lacks the distribution column of table \"%s\"", key_label(table, key),
                   table.name),
            errhint("Use keys that include \"%s\". The functions for fixed tables take its value "
                    "from its default.",
                    table.column_name(table.routing_column)));
}

} // namespace

int KeyChoice::add(const Table& table, const Key& key) {
    auto is_same = [&](const Key& other) {
        return other.index == key.index && other.columns == key.columns &&
               other.nulls_not_distinct == key.nulls_not_distinct;
    };
    if (auto known = std::find_if(keys.begin(), keys.end(), is_same); known != keys.end())
        return static_cast<int>(known - keys.begin());
    append(key);
    if (table.routing_column != no_column)
        routing_part = require_routing_part(table, keys.back());
    return static_cast<int>(keys.size()) - 1;
}

void KeyChoice::append(const Key& key) {
    if (!has_room_for(key))
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("cannot match on more than %d keys or %d key columns", KeySet::limit,
                       PartSet::limit));
    keys.push_back(key);
    keys.back().first_part = part_count;
    part_count += static_cast<int>(key.parts.size());
}

std::optional<Key> key_of_index(const Table& table, Relation index) {
    Form_pg_index form = index->rd_index;
    Node* expressions = stored_expression(index, Anum_pg_index_indexprs);
    Node* predicate = stored_expression(index, Anum_pg_index_indpred);
    if (index->rd_rel->relam != BTREE_AM_OID || reads_whole_row(expressions) ||
        reads_whole_row(predicate))
        return std::nullopt;

    Key key;
    key.index = RelationGetRelid(index);
    key.name = pstrdup(RelationGetRelationName(index));
    key.nulls_not_distinct = index_nulls_not_distinct(form);
    key.is_primary = form->indisprimary;
    key.finds_one_row = form->indimmediate;
    key.stops_races = form->indimmediate;

    Vector<Condition> conditions;
    if (predicate != nullptr)
        split_conditions(table, reinterpret_cast<Expr*>(predicate), conditions);
    key.predicate = elements(conditions);

    Vector<KeyPart> parts;
    int next_expression = 0;
    for (int i = 0; i < form->indnkeyatts; i++) {
        AttrNumber number = form->indkey.values[i];
        Expr* expression =
            number != InvalidAttrNumber
                ? column_expression(table, number - 1)
                : static_cast<Expr*>(list_nth(castNode(List, expressions), next_expression++));
        parts.push_back(make_part(expression, index->rd_opfamily[i], index->rd_opcintype[i],
                                  index->rd_indcollation[i]));
    }
    set_parts(table, key, parts);
    return key;
}

Key key_of_columns(const Table& table, const ColumnSet& columns) {
    if (columns.size() > INDEX_MAX_KEYS)
        ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
                errmsg("cannot use more than %d columns in a key", INDEX_MAX_KEYS));

    Vector<KeyPart> parts;
    for (int column : columns)
        parts.push_back(make_column_part(table, column));

    Key key;
    set_parts(table, key, parts);
    return key;
}

std::optional<SelfReference> describe_self_reference(const Table& table,
                                                     const ForeignKeyCacheInfo& foreign_key) {
    Vector<KeyPart> referenced;
    Vector<KeyPart> referring;
    for (int i = 0; i < foreign_key.nkeys; i++) {
        int column = foreign_key.confkey[i] - 1;
        auto* value = reinterpret_cast<Node*>(column_expression(table, foreign_key.conkey[i] - 1));
        Oid type = table.columns[column].base.type;
        Node* cast = coerce_to_target_type(nullptr, value, exprType(value), type, -1,
                                           COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
        if (cast == nullptr || !OidIsValid(GetDefaultOpClass(type, BTREE_AM_OID)))
            return std::nullopt;
        assign_expr_collations(nullptr, cast);

        const KeyPart& part = referenced.emplace_back(make_column_part(table, column));
        referring.push_back(make_part(reinterpret_cast<Expr*>(cast), part.operator_family,
                                      part.operand_type, part.collation));
    }

    Form_pg_constraint constraint = read_constraint(foreign_key.conoid);
    SelfReference reference = {};
    reference.has_delete_action = constraint->confdeltype != FKCONSTR_ACTION_NOACTION;
    reference.has_update_action = constraint->confupdtype != FKCONSTR_ACTION_NOACTION;
    set_parts(table, reference.referenced, referenced);
    set_parts(table, reference.referring, referring);
    return reference;
}

Key key_without(const Table& table, const Key& key, const ColumnSet& left_out) {
    Vector<KeyPart> parts;
    ColumnSet uncompared = key.sources - left_out;
    for (const KeyPart& part : key.parts) {
        ColumnSet sources = table.sources_of(columns_read_by(part.expression));
        if (!sources.overlaps(left_out)) {
            parts.push_back(part);
            uncompared = uncompared - sources;
        }
    }
    // An expression that reads a left-out column cannot be computed. Compare its other columns.
    for (int column : uncompared)
        parts.push_back(make_column_part(table, column));

    Key narrower = key;
    narrower.finds_one_row = false;
    set_parts(table, narrower, parts);
    return narrower;
}

Vector<Key> indexes_on(const Table& table, const ColumnSet& columns) {
    Vector<Key> immediate;
    Vector<Key> deferrable;
    for (const Key& key : table.unique_indexes)
        if (key.columns == columns)
            (key.stops_races ? immediate : deferrable).push_back(key);
    return std::move(immediate.empty() ? deferrable : immediate);
}

} // namespace article_upsert
