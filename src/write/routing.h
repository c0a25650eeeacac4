// The two rules that a table with a routing column adds: see Table::routing_column.
#pragma once

#include "call/call.h"

namespace article_upsert {

// The input's value for the routing column, which it must have.
NullableDatum routing_value(Call& call, const InputRow& input);

// Keys may match a value that is written in another way, as 1.0 is for 1.
void refuse_routing_change(const Table& table, const Decision& decision, const Match& stored);

} // namespace article_upsert
