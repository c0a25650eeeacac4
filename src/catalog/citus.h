// What Citus has made of a table. It is read from a catalog, so building needs no Citus.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

// Takes away the abilities that a Citus table lacks, and says how its rows are routed.
void describe_distribution(Table& table);

} // namespace article_upsert
