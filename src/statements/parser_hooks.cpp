#include "statements/parser_hooks.h"

#include "statements/remote.h"

namespace article_upsert {
namespace {

const Statement& statement_of(const ParseState* parser) {
    return *static_cast<const Statement*>(parser->p_ref_hook_state);
}

Node* parse_column(ParseState* parser, const char* relation, const char* column) {
    ColumnRef* reference = makeNode(ColumnRef);
    reference->fields =
        lappend(lappend(NIL, makeString(pstrdup(relation))), makeString(pstrdup(column)));
    reference->location = -1;
    return transformExpr(parser, reinterpret_cast<Node*>(reference), parser->p_expr_kind);
}

Node* make_parameter(size_t index, SqlType type) {
    Param* parameter = makeNode(Param);
    parameter->paramkind = PARAM_EXTERN;
    parameter->paramid = static_cast<int>(index) + 1;
    parameter->paramtype = type.type;
    parameter->paramtypmod = type.typmod;
    parameter->paramcollid = get_typcollation(type.type);
    parameter->location = -1;
    return reinterpret_cast<Node*>(parameter);
}

Node* input_parameter(const Statement& statement, size_t input) {
    SqlType type = statement.inputs[input % statement.inputs.size()].type;
    if (statement.kind.in_arrays && input >= statement.inputs.size())
        type.type = get_array_type(type.type);
    return make_parameter(input, type);
}

// Returns the parameter, or the column of the set, that a part of a key is compared with.
Expr* search_value(ParseState* parser, int part, int column) {
    const Statement& statement = statement_of(parser);
    auto found = std::find_if(statement.inputs.begin(), statement.inputs.end(), [&](Field field) {
        return field.role == Field::Role::key_part && field.index == part;
    });
    Assert(found != statement.inputs.end());
    size_t input = found - statement.inputs.begin();
    // Citus picks the shard by a parameter, not by a column. That is a list, or else this value,
    // which all rows of the set then have.
    bool is_shared = column != no_column && column == statement.table->routing_column &&
                     !statement.kind.is_routed_by_list;
    return reinterpret_cast<Expr*>(statement.kind.for_set && !is_shared
                                       ? parse_column(parser, "i", set_column_name(input))
                                       : input_parameter(statement, input));
}

// Makes an index's expression read the target. The parser resolves each column, so that the
// executor checks the privileges on it.
Expr* over_stored_row(ParseState* parser, Expr* expression) {
    auto resolve = [](Var* column, replace_rte_variables_context* context) {
        auto* state = static_cast<ParseState*>(context->callback_arg);
        const Table& table = *statement_of(state).table;
        Node* resolved = parse_column(state, target_alias, table.column_name(column->varattno - 1));
        if (exprType(resolved) != column->vartype)
            report_renamed(table);
        return resolved;
    };
    return reinterpret_cast<Expr*>(replace_rte_variables(
        reinterpret_cast<Node*>(copy_node(expression)), 1, 0, resolve, parser, nullptr));
}

// Relabels a domain or a binary-compatible type, such as varchar, as what the operator takes.
Expr* as_operand(Expr* value, const KeyPart& part) {
    Oid type = part.takes_any_type() ? part.base.type : part.operand_type;
    if (exprType(reinterpret_cast<Node*>(value)) == type)
        return value;
    return &makeRelabelType(value, type, -1, InvalidOid, COERCE_IMPLICIT_CAST)->xpr;
}

Expr* with_collation(Expr* value, Oid collation) {
    CollateExpr* collated = makeNode(CollateExpr);
    collated->arg = value;
    collated->collOid = collation;
    collated->location = -1;
    return &collated->xpr;
}

Expr* is_null(Expr* value) {
    NullTest* test = makeNode(NullTest);
    test->arg = value;
    test->nulltesttype = IS_NULL;
    test->location = -1;
    return &test->xpr;
}

Expr* is_equal(Expr* stored, Expr* wanted, const KeyPart& part) {
    // We add no needless COLLATE, as Citus routes a statement much faster by a bare column.
    if (exprCollation(reinterpret_cast<Node*>(stored)) != part.collation ||
        exprCollation(reinterpret_cast<Node*>(wanted)) != part.collation) {
        stored = with_collation(stored, part.collation);
        wanted = with_collation(wanted, part.collation);
    }

    Expr* comparison = make_opclause(part.equality, BOOLOID, false, as_operand(stored, part),
                                     as_operand(wanted, part), InvalidOid, part.collation);
    set_opfuncid(castNode(OpExpr, comparison));
    return comparison;
}

// predicate AND part_0 = $1 AND part_1 IS NULL
Node* key_condition(ParseState* parser, const Key& key) {
    List* conditions = NIL;
    for (const Condition& condition : key.predicate)
        conditions = lappend(conditions, over_stored_row(parser, condition.expression));

    for (int number = key.first_part; const KeyPart& part : key.parts) {
        Expr* stored = over_stored_row(parser, part.expression);
        conditions = lappend(
            conditions, statement_of(parser).kind.null_parts.has(number)
                            ? is_null(stored)
                            : is_equal(stored, search_value(parser, number, part.column), part));
        number++;
    }
    return reinterpret_cast<Node*>(make_ands_explicit(conditions));
}

// Returns the N of "matches.key_N" or "defaults.column_N".
int number_in(const ColumnRef* reference) {
    return pg_strtoint32(strchr(strVal(lsecond(reference->fields)), '_') + 1);
}

Node* resolve_column(ParseState* parser, ColumnRef* reference) {
    const Statement& statement = statement_of(parser);
    std::string_view qualifier = strVal(linitial(reference->fields));
    if (qualifier == "matches")
        return key_condition(parser, statement.keys[number_in(reference)]);
    if (qualifier == "defaults")
        return reinterpret_cast<Node*>(
            copy_node(statement.table->columns[number_in(reference)].default_value));
    if (qualifier == "routing")
        return make_parameter(statement.row_parameters(),
                              {routing_list_type(*statement.table), -1});
    return nullptr;
}

Node* resolve_parameter(ParseState* parser, ParamRef* reference) {
    return input_parameter(statement_of(parser), reference->number - 1);
}

} // namespace

void set_up_parser(ParseState* parser, void* statement) {
    parser->p_pre_columnref_hook = resolve_column;
    parser->p_paramref_hook = resolve_parameter;
    parser->p_ref_hook_state = statement;
}

void report_renamed(const Table& table) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("table \"%s\" or one of its columns was renamed during the call", table.name));
}

} // namespace article_upsert
