// These functions let a user's function be the rule of a column.
#pragma once

#include "catalog/table.h"
#include "rules/options.h"

namespace article_upsert {

// Looks the name up as regproc does. Refuses it unless some such function takes two arguments.
const FunctionChoice* find_rule_function(const char* name);

// Returns the candidate that takes two values of the column's type, and returns that type.
Oid choose_rule_function(const Table& table, int column, const FunctionChoice& choice);

// Returns the expression function($1, $2), whose parameters and result have the column's base type.
Expr* rule_function_call(const Column& column, Oid function);

// Checks what can change while the function stays the same one. Each call must do this.
void check_rule_function(Oid function);

} // namespace article_upsert
