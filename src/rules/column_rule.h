// The rules say what an input's value does to a column.
#pragma once

#include "catalog/table.h"
#include "pg/evaluator.h"

namespace article_upsert {

struct FunctionChoice;
struct Match;
struct RuleKind;

// This is the rule of one column, bound to that column's type.
struct ColumnRule {
    const RuleKind* kind;
    int column;
    SqlType input_type;
    Oid function = InvalidOid; // the kind uses these two as it likes
    Expr* expression = nullptr;
};

// A rule is given this to work on.
struct RuleCall {
    const Table& table;
    Evaluator& evaluator;
    const ColumnRule& rule;
    NullableDatum input; // NULL if the input lacks the field
    const Match* match;

    const Column& column() const { return table.columns[rule.column]; }
    const char* column_name() const { return table.column_name(rule.column); }
    NullableDatum stored() const; // only if there is a match
};

struct RuleKind {
    enum Trait : unsigned {
        // The input is not the value to be stored, so a domain's constraints do not apply to it.
        takes_operand = 1 << 0,
        // It is written with each insert and each real change, and is never a change itself.
        follows_changes = 1 << 1,
        never_updates = 1 << 2,
        drops_field = 1 << 3,
        inserts_over_default = 1 << 4,
        // Applying the same input again changes the row again.
        accumulates = 1 << 5,
        // The rule is refused on a column that makes up the value of a key.
        not_in_key_values = 1 << 6,
        // The rule is also refused on a column that the predicate of a key reads.
        not_read_by_keys = not_in_key_values | 1 << 7,
    };

    const char* name;
    unsigned traits = 0;

    // Each of these may be missing. The input's value is then written as it is.
    void (*bind)(const Table&, ColumnRule&) = nullptr; // also refuses a type that does not fit
    void (*check_input)(const RuleCall&) = nullptr;    // runs whether or not a row matches
    void (*check_stored)(const RuleCall&) = nullptr;
    bool (*is_stale)(const RuleCall&) = nullptr;
    NullableDatum (*on_insert)(const RuleCall&) = nullptr;
    NullableDatum (*on_update)(const RuleCall&) = nullptr;

    bool has(Trait trait) const { return (traits & trait) == trait; }
};

// The first is "replace", the rule of a column for which none is chosen.
std::span<const RuleKind* const> rule_kinds();

// Returns NULL if no rule has that name.
const RuleKind* find_rule_kind(std::string_view name);

const RuleKind& function_rule_kind();

struct ChosenRule {
    const RuleKind* kind;
    const FunctionChoice* function = nullptr; // if the kind is function_rule_kind()
};

ColumnRule bind_rule(const Table& table, int column, ChosenRule chosen);

// Returns now() as a value of the column, or NULL if its type cannot hold a time.
Expr* now_for_column(const Table& table, int column);

} // namespace article_upsert
