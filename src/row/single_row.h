// The locking protocol for one row, which also defines the right result of a batch.
#pragma once

#include "row/row_statements.h"

namespace article_upsert {

Outcome upsert_one(Call& call, const KeyedRow& keyed);

} // namespace article_upsert
