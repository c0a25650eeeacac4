#include "api/target_types.h"

#include "pg/hooks.h"

namespace article_upsert {
namespace {

// By the hash of a type's catalog entry. A collision only costs some parsing.
std::array<bool, 16384> is_watched = {};

bool& slot_of(uint32 hash) {
    return is_watched[hash % is_watched.size()];
}

// After an overflow of the queue, which has the hash 0, the server resets its plans itself.
void on_type_change(int /*cache*/, uint32 hash) {
    if (std::exchange(slot_of(hash), false))
        ResetPlanCache();
}

} // namespace

void watch_target_type(Oid type) {
    // The type may have been renamed already, between the parsing and this first call.
    if (!std::exchange(slot_of(GetSysCacheHashValue1(TYPEOID, ObjectIdGetDatum(type))), true))
        ResetPlanCache();
}

void watch_target_types() {
    observe_syscache<on_type_change>(TYPEOID);
}

} // namespace article_upsert
