// Resolved requests and their plans, kept from call to call.
#pragma once

#include "catalog/dependencies.h"
#include "pg/function_ref.h"
#include "rules/request.h"
#include "statements/plan_cache.h"

namespace article_upsert {

// What a call asks of its table.
struct RequestSpec {
    std::string_view signature; // equal signatures must resolve alike
    FunctionRef<const Request*(const Table&)> resolve;
};

struct CachedRequest {
    CachedRequest* next; // in the order of their last use
    MemoryContext context;
    std::string_view signature;
    const Request& request;
    PlanCache plans;
    Dependencies dependencies;
    int users = 0; // a trigger may call back in
    bool is_stale = false;
    bool last_was_insert = false; // only decides which statement is tried first
};

// The relation must be locked. The entry lasts until the next call of this function, or for as
// long as it has users.
CachedRequest& find_request(Relation relation, const RequestSpec& spec);

// Frees what is stale or over the limits, unless it has users. Entries grow with their plans.
void trim_requests();

// To be called once, when the library is loaded.
void watch_catalogs();

} // namespace article_upsert
