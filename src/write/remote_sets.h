// Divides a set into parts that Citus can send to one shard each.
#pragma once

#include "write/set_statements.h"

namespace article_upsert {

// The handler is given an array of a part's values in the routing column, or 0 if it has only one.
using RemoteSetHandler = FunctionRef<void(SetMembers, Datum routing_values)>;

// The parts come in the same order in every session. Within a shard the members keep their order.
void for_each_remote_set(BulkCall& bulk, SetMembers members, RemoteSetHandler visit);

} // namespace article_upsert
