// This file has every rule. A new one is a RuleKind here, and a line in the table at the end.
#include "rules/column_rule.h"

#include "catalog/names.h"
#include "pg/json.h"
#include "rules/json_merge.h"
#include "rules/lists.h"
#include "rules/match.h"
#include "rules/rule_function.h"

namespace article_upsert {
namespace {

using enum RuleKind::Trait;

[[noreturn]] void report_misfit(const Table& table, const ColumnRule& rule, const char* needed) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("rule \"%s\" does not fit column \"%s\" of table \"%s\"", rule.kind->name,
                   table.column_name(rule.column), table.name),
            errdetail("The column is of type %s.", format_type_be(table.columns[rule.column].type)),
            errhint("Use the rule on %s, or choose another one for this column.", needed));
}

NullableDatum column_default(const RuleCall& call) {
    Expr* expression = call.column().default_value;
    return expression != nullptr ? call.evaluator.evaluate(expression) : null_value;
}

// In many rules, a NULL on either side leaves the other value.
template <Datum (*combine)(const RuleCall&, Datum stored, Datum input)>
NullableDatum unless_null(const RuleCall& call) {
    NullableDatum stored = call.stored();
    if (stored.isnull || call.input.isnull)
        return stored.isnull ? call.input : stored;
    return value_of(combine(call, stored.value, call.input.value));
}

// replace, insert_only, ignore, fill

constexpr RuleKind replace_rule = {.name = "replace"};
constexpr RuleKind insert_only_rule = {.name = "insert_only", .traits = never_updates};
constexpr RuleKind ignore_rule = {.name = "ignore", .traits = drops_field};

constexpr RuleKind fill_rule = {
    .name = "fill",
    .traits = takes_operand,
    .on_update =
        [](const RuleCall& call) { return call.stored().isnull ? call.input : call.stored(); },
};

// set_once

void refuse_second_value(const RuleCall& call) {
    if (call.stored().isnull || call.column().storage.same_image(call.stored(), call.input))
        return;

    const char* row = row_label(call.table, *call.match);
    ereport(
        ERROR, errcode(errcode_set_once_violation),
        errmsg("cannot change column \"%s\" of table \"%s\" once it is set", call.column_name(),
               call.table.name),
        errdetail("Column \"%s\" of row %s already has another value.", call.column_name(), row),
        error_table(call.table), err_generic_string(PG_DIAG_COLUMN_NAME, call.column_name()));
}

constexpr RuleKind set_once_rule = {.name = "set_once", .check_stored = refuse_second_value};

// merge, merge_shallow

void require_jsonb(const Table& table, ColumnRule& rule) {
    const Column& column = table.columns[rule.column];
    if (column.base.type != JSONBOID)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("cannot merge into column \"%s\" of table \"%s\"",
                       table.column_name(rule.column), table.name),
                errdetail("Its type is %s, not jsonb.", format_type_be(column.type)));
}

void check_patch(const RuleCall& call) {
    Jsonb* json = call.input.isnull ? nullptr : DatumGetJsonbP(call.input.value);
    if (json != nullptr && JB_ROOT_IS_OBJECT(json))
        return;

    JsonbValue value = json != nullptr ? json_value(json) : JsonbValue{};
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("patch for column \"%s\" must be a JSON object, not a JSON %s",
                   call.column_name(), json_type_name(value)),
            value.type == jbvString
                ? errhint("The object may have been encoded twice. Pass it without quotes.")
                : errhint("To keep the stored document, leave the field out or use skip_nulls."));
}

// Returns the stored document, or for a new row the default. NULL stands for an empty one.
Jsonb* document_to_patch(const RuleCall& call) {
    NullableDatum document = call.match != nullptr ? call.stored() : column_default(call);
    if (document.isnull)
        return nullptr;
    Jsonb* json = DatumGetJsonbP(document.value);
    if (JB_ROOT_IS_OBJECT(json))
        return json;
    JsonbValue value = json_value(json);
    if (value.type == jbvNull)
        return nullptr;

    const char* holder = call.match != nullptr
                             ? psprintf("Row %s holds", row_label(call.table, *call.match))
                             : "Its default is";
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("cannot merge into column \"%s\" of table \"%s\"", call.column_name(),
                   call.table.name),
            errdetail("%s a JSON %s, not an object.", holder, json_type_name(value)),
            errhint("Merging would lose that value. Replace it with an object first; a string is "
                    "often a document that was encoded twice."),
            error_table(call.table));
}

template <Datum (*merge)(Jsonb* document, Jsonb* patch)>
constexpr RuleKind merging_rule(const char* name) {
    auto patch = [](const RuleCall& call) {
        return value_of(merge(document_to_patch(call), DatumGetJsonbP(call.input.value)));
    };
    return {.name = name,
            .traits = takes_operand | inserts_over_default,
            .bind = require_jsonb,
            .check_input = check_patch,
            .on_insert = patch,
            .on_update = patch};
}

constexpr RuleKind merge_rule = merging_rule<merge_deep>("merge");
constexpr RuleKind merge_shallow_rule = merging_rule<merge_shallow>("merge_shallow");

// touch

NullableDatum input_or_now(const RuleCall& call) {
    if (!call.input.isnull)
        return call.input;
    if (call.rule.expression == nullptr)
        ereport(
            ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("cannot set column \"%s\" to now()", call.column_name()),
            errdetail("It is in touch, and its type is %s.", format_type_be(call.column().type)),
            errhint("Give the column a value in the input."));
    return call.evaluator.evaluate(call.rule.expression);
}

constexpr RuleKind touch_rule = {
    .name = "touch",
    .traits = follows_changes | not_in_key_values,
    .bind = [](const Table& table,
               ColumnRule& rule) { rule.expression = now_for_column(table, rule.column); },
    .on_insert = input_or_now,
    .on_update = input_or_now,
};

// add

// Returns InvalidOid for a type that is no quantity.
Oid addition_for(Oid type) {
    constexpr std::array<std::pair<Oid, Oid>, 8> additions = {{
        {INT2OID, F_INT2PL},
        {INT4OID, F_INT4PL},
        {INT8OID, F_INT8PL},
        {FLOAT4OID, F_FLOAT4PL},
        {FLOAT8OID, F_FLOAT8PL},
        {NUMERICOID, F_NUMERIC_ADD},
        {MONEYOID, F_CASH_PL},
        {INTERVALOID, F_INTERVAL_PL},
    }};
    for (auto [quantity, function] : additions)
        if (quantity == type)
            return function;
    return InvalidOid;
}

void bind_addition(const Table& table, ColumnRule& rule) {
    rule.function = addition_for(rule.input_type.type);
    if (!OidIsValid(rule.function))
        report_misfit(table, rule, "a number, an interval or money");
}

// Both operands are rounded as the column's values are, so the sum is too. It may still be too
// large for a numeric(p, s), which the statement would not notice: it trusts its parameters.
Datum sum(const RuleCall& call, Datum stored, Datum input) {
    Datum total = OidFunctionCall2(call.rule.function, stored, input);
    SqlType type = call.rule.input_type;
    return type.type == NUMERICOID ? DirectFunctionCall2(numeric, total, Int32GetDatum(type.typmod))
                                   : total;
}

constexpr RuleKind add_rule = {
    .name = "add",
    .traits = takes_operand | accumulates | not_read_by_keys,
    .bind = bind_addition,
    .on_update = unless_null<sum>,
};

// greatest, least

void bind_order(const Table& table, ColumnRule& rule) {
    rule.function = lookup_type_cache(rule.input_type.type, TYPECACHE_CMP_PROC)->cmp_proc;
    if (!OidIsValid(rule.function))
        report_misfit(table, rule, "a type whose values have an order");
}

// Of two equal values the stored one stays.
template <int direction>
Datum extreme(const RuleCall& call, Datum stored, Datum input) {
    int32 order = DatumGetInt32(
        OidFunctionCall2Coll(call.rule.function, call.column().collation, input, stored));
    return (direction > 0 ? order > 0 : order < 0) ? input : stored;
}

constexpr RuleKind greatest_rule = {
    .name = "greatest",
    .traits = takes_operand | not_read_by_keys,
    .bind = bind_order,
    .on_update = unless_null<extreme<+1>>,
};

constexpr RuleKind least_rule = {
    .name = "least",
    .traits = takes_operand | not_read_by_keys,
    .bind = bind_order,
    .on_update = unless_null<extreme<-1>>,
};

// append, union

void bind_list(const Table& table, ColumnRule& rule) {
    if (!is_list_type(rule.input_type.type))
        report_misfit(table, rule, "an array or on jsonb");
}

void bind_set(const Table& table, ColumnRule& rule) {
    bind_list(table, rule);
    rule.function = element_order(rule.input_type.type);
    if (!OidIsValid(rule.function))
        report_misfit(table, rule, "an array whose elements have an order");
}

ListType list_type(const RuleCall& call) {
    return {call.rule.input_type.type, call.rule.function, call.column().collation};
}

void check_list(const RuleCall& call) {
    if (const char* other = what_list_is_instead(list_type(call), call.input))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("value for column \"%s\" must be a list, not %s", call.column_name(), other),
                errhint("Rule \"%s\" takes the elements to add in one flat array, also if there is "
                        "only one.",
                        call.rule.kind->name));
}

NullableDatum stored_list(const RuleCall& call) {
    if (call.match == nullptr)
        return null_value;
    if (const char* other = what_list_is_instead(list_type(call), call.stored())) {
        const char* row = row_label(call.table, *call.match);
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("cannot add elements to column \"%s\" of table \"%s\"", call.column_name(),
                       call.table.name),
                errdetail("Row %s holds %s, not a list.", row, other),
                errhint("Replace that value with a flat array first."), error_table(call.table));
    }
    return call.stored();
}

template <NullableDatum (*join)(ListType, NullableDatum stored, NullableDatum input)>
NullableDatum joined(const RuleCall& call) {
    // With nothing to add, it does not matter whether the row holds a list.
    if (call.match != nullptr && is_absent(list_type(call), call.input))
        return call.stored();
    return join(list_type(call), stored_list(call), call.input);
}

constexpr RuleKind append_rule = {
    .name = "append",
    .traits = takes_operand | accumulates | not_read_by_keys,
    .bind = bind_list,
    .check_input = check_list,
    .on_update = joined<append_lists>,
};

constexpr RuleKind union_rule = {
    .name = "union",
    .traits = takes_operand | not_read_by_keys,
    .bind = bind_set,
    .check_input = check_list,
    .on_insert = joined<unite_lists>,
    .on_update = joined<unite_lists>,
};

// revision

void bind_revision(const Table& table, ColumnRule& rule) {
    Oid type = rule.input_type.type;
    if (type != INT2OID && type != INT4OID && type != INT8OID)
        report_misfit(table, rule, "an integer");
    rule.function = addition_for(type);
}

Datum small_integer(const RuleCall& call, int16 number) {
    if (call.rule.input_type.type == INT8OID)
        return Int64GetDatum(number);
    return Int32GetDatum(number);
}

// A row that has none yet is at revision 0.
NullableDatum stored_revision(const RuleCall& call) {
    return call.stored().isnull ? value_of(small_integer(call, 0)) : call.stored();
}

bool is_other_revision(const RuleCall& call) {
    if (call.input.isnull)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("input has no value for revision column \"%s\"", call.column_name()),
                errdetail("It matches a row, which only an input with that row's revision may "
                          "change."),
                errhint("Send the revision that was read with the row."));
    return !call.column().storage.same_image(stored_revision(call), call.input);
}

NullableDatum next_revision(const RuleCall& call) {
    return value_of(
        OidFunctionCall2(call.rule.function, stored_revision(call).value, small_integer(call, 1)));
}

constexpr RuleKind revision_rule = {
    .name = "revision",
    .traits = takes_operand | follows_changes | not_read_by_keys,
    .bind = bind_revision,
    .is_stale = is_other_revision,
    .on_insert =
        [](const RuleCall& call) { return call.input.isnull ? column_default(call) : call.input; },
    .on_update = next_revision,
};

// function, which is chosen by an object and not by its name

NullableDatum apply_function(const RuleCall& call) {
    NullableDatum stored = call.stored();
    if (stored.isnull || call.input.isnull)
        return stored.isnull ? call.input : stored;
    return call.evaluator.apply(call.rule.expression, call.rule.input_type.type,
                                {stored.value, call.input.value});
}

constexpr RuleKind function_rule = {
    .name = "function",
    .traits = add_rule.traits,
    .on_update = apply_function,
};

constexpr std::array kinds = {
    &replace_rule, &insert_only_rule, &set_once_rule, &merge_rule,  &merge_shallow_rule,
    &touch_rule,   &add_rule,         &greatest_rule, &least_rule,  &append_rule,
    &union_rule,   &fill_rule,        &revision_rule, &ignore_rule,
};

} // namespace

NullableDatum RuleCall::stored() const {
    Assert(match != nullptr);
    return match->row[rule.column];
}

std::span<const RuleKind* const> rule_kinds() {
    return kinds;
}

const RuleKind& function_rule_kind() {
    return function_rule;
}

const RuleKind* find_rule_kind(std::string_view name) {
    for (const RuleKind* kind : kinds)
        if (name == kind->name)
            return kind;
    return nullptr;
}

ColumnRule bind_rule(const Table& table, int column, ChosenRule chosen) {
    const RuleKind& kind = *chosen.kind;
    const Column& described = table.columns[column];
    ColumnRule rule = {
        .kind = &kind,
        .column = column,
        .input_type =
            kind.has(takes_operand) ? described.base : SqlType{described.type, described.typmod},
    };
    if (kind.bind != nullptr)
        kind.bind(table, rule);
    if (chosen.function != nullptr) {
        rule.function = choose_rule_function(table, column, *chosen.function);
        rule.expression = rule_function_call(described, rule.function);
    }
    return rule;
}

Expr* now_for_column(const Table& table, int column) {
    const Column& described = table.columns[column];
    FuncExpr* now =
        makeFuncExpr(F_NOW, TIMESTAMPTZOID, NIL, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
    return reinterpret_cast<Expr*>(
        coerce_to_target_type(nullptr, reinterpret_cast<Node*>(now), TIMESTAMPTZOID, described.type,
                              described.typmod, COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1));
}

} // namespace article_upsert
