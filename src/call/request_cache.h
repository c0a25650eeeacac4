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

// What earlier calls have shown. It only decides what is tried first, never a result.
struct RequestHistory {
    bool last_was_insert = false;
    bool order_mattered = false; // it did so in the last batch; see query_watch.h
};

struct CachedRequest {
    CachedRequest* next; // the entries are in the order of their last use
    MemoryContext context;
    std::string_view signature;
    const Request& request;
    PlanCache plans;
    Dependencies dependencies;
    int users = 0; // a trigger may call back in
    bool is_stale = false;
    RequestHistory history = {};
};

// The relation must be locked. The entry lasts until the next call of this function, or for as
// long as it has users.
CachedRequest& find_request(Relation relation, const RequestSpec& spec);

// Frees what is stale or over the limits, unless it has users. Entries grow with their plans.
void trim_requests();

// The library calls this once, when it is loaded.
void watch_catalogs();

} // namespace article_upsert
