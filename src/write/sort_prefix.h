// Numbers that stand for key values in a sort, as comparing those is many times cheaper.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

// A number for each value, such that a smaller number means a smaller value in the order of the
// part's operator family, with the C collation. Equal numbers say nothing. All are zero unless the
// values are integers or plain text, and none is NULL.
std::span<uint64> sort_prefixes(const KeyPart& part, std::span<const NullableDatum> values);

} // namespace article_upsert
