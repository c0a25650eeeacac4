#include "api/target_types.h"

#include "pg/hooks.h"
#include "pg/memory.h"

namespace article_upsert {
namespace {

enum TypeState : uint8 {
    untouched,
    changed, // a statement that has not run yet may have been parsed before that
    watched,
};

// A type is known by the hash of its catalog entry. A collision only costs some parsing.
std::array<TypeState, 16384> states = {};

// These are the hashes of the functions that have been called.
List* functions = NIL;

TypeState& state_of(uint32 hash) {
    return states[hash % states.size()];
}

// The server takes this for a change to the functions, and discards only the statements that call
// them.
void parse_calls_again() {
    ListCell* cell = nullptr;
    foreach (cell, functions)
        CallSyscacheCallbacks(PROCOID, static_cast<uint32>(lfirst_int(cell)));
}

// After an overflow of the queue, which has the hash 0, the server resets its plans itself.
void on_type_change(int /*cache*/, uint32 hash) {
    if (std::exchange(state_of(hash), changed) == watched)
        parse_calls_again();
}

} // namespace

void watch_target_type(Oid type, Oid function) {
    // A function's first call may have been parsed before the library was loaded.
    int hash = static_cast<int>(syscache_hash(PROCOID, function));
    bool is_first_call = !list_member_int(functions, hash);
    if (is_first_call)
        functions = in_context(TopMemoryContext, [&] { return lappend_int(functions, hash); });
    if (std::exchange(state_of(syscache_hash(TYPEOID, type)), watched) == changed || is_first_call)
        parse_calls_again();
}

void watch_target_types() {
    observe_syscache<on_type_change>(TYPEOID);
}

} // namespace article_upsert
