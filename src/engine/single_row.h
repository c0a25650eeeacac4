// The locking protocol for one row, which also defines the right result of a batch.
#pragma once

#include "engine/row_statements.h"

namespace article_upsert {

Outcome upsert_one(Call& call, const Sought& sought);

} // namespace article_upsert
