// Questions about the expressions that the catalogs store.
#pragma once

#include "pg/server.h"

namespace article_upsert {

// Returns a copy in which every function call has all its arguments. The catalogs leave out those
// that take their default, although one of them may be what makes the expression volatile.
Node* with_default_arguments(Node* expression);

// Returns a copy that has this constant in place of the column tableoid.
Node* with_tableoid(Node* expression, Oid table);

// Returns the OIDs of the functions that an expression calls outside its subqueries. The expression
// may be NULL.
List* functions_in(void* expression);

} // namespace article_upsert
