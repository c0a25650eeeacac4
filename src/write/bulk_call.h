// What a call with many inputs needs, whether it is a batch or a sync.
#pragma once

#include "call/query_watch.h"
#include "write/key_functions.h"
#include "write/tally.h"
#include "write/search_meter.h"

namespace article_upsert {

// One of those inputs.
struct Input {
    int64 position; // counts from 1
    KeyedRow keyed = {};
    ErrorData* fault = nullptr;  // says why it could not be read
    KeySet unreadable_keys = {}; // a sync reads the other keys of an input with a fault
};

// Adds the input that is being worked on, if there is one, to the context of every message.
class RowErrorContext {
public:
    explicit RowErrorContext(const Table& table) : table_(table) {}

    void during(FunctionRef<void()> body);

    void set(int64 position) { position_ = position; }
    void clear() { position_ = 0; }

private:
    const Table& table_;
    int64 position_ = 0;
};

struct BulkCall {
    explicit BulkCall(Call& call) : call(call) {}

    Call& call;
    KeyFunctions functions{call.request};
    QueryWatch watch{call};
    RowErrorContext error_context{call.table};
    SearchMeter searches{call};
    Tally tally{call};

    // Whether a row that the call has locked may still have been changed, by its own triggers.
    bool may_have_other_writes() const {
        return watch.other_writes.any() || call.table.has_unwatched_writers;
    }
};

// Calls visit for 0, 1 and so on, up to count or until it returns false, and returns where it
// stopped. An error that is no interruption goes to on_error, and the loop goes on.
//
// This is for work that is done ahead of the rows' turns. If a user's function writes anything
// there, that is undone, and the watch says that the order matters.
size_t visit_catching_errors(QueryWatch& watch, size_t count, FunctionRef<bool(size_t)> visit,
                             FunctionRef<void(size_t, ErrorData*)> on_error);

} // namespace article_upsert
