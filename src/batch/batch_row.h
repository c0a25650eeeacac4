// The rows of a batch, and the errors that cost only one of them.
#pragma once

#include "call/query_watch.h"
#include "input/raw_row.h"
#include "row/keyed_row.h"

namespace article_upsert {

struct BatchRow {
    int64 position; // in the input, from 1
    RawRow raw;
    KeyedRow keyed = {};
    ErrorData* fault = nullptr; // why the input is unusable
    bool fails_call = false;    // the fault is none that max_rejects covers
};

// Adds the row that is being worked on, if there is one, to the context of every message.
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

// Calls visit for 0, 1 and so on, up to count or until it returns false, and returns where it
// stopped. An error that is no interruption goes to on_error, and the loop goes on.
//
// This is for work that is done ahead of the rows' turns. If a user's function writes anything
// there, that is undone, and the watch says that the order matters.
size_t visit_catching_errors(QueryWatch& watch, size_t count, FunctionRef<bool(size_t)> visit,
                             FunctionRef<void(size_t, ErrorData*)> on_error);

} // namespace article_upsert
