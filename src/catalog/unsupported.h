// The kinds of table that cannot be a target.
#pragma once

#include "pg/server.h"

namespace article_upsert {

void refuse_unsupported(Relation relation);

void refuse_unsupported_partition(const char* table, Form_pg_class partition);

} // namespace article_upsert
