// Keeps a prepared statement's NULL::users pointed at the table that has this name now.
//
// The server parses a statement again when a table that it reads has changed, but not one whose
// row type it only names. After users has been renamed and another table has taken its place, the
// statement would go on writing to the old one.
#pragma once

#include "pg/server.h"

namespace article_upsert {

// From now on, renaming, moving or dropping this type makes the session parse the statements that
// call this function again. It keeps its other plans.
void watch_target_type(Oid type, Oid function);

// The library calls this once, when it is loaded.
void watch_target_types();

} // namespace article_upsert
