// An input of a batch, which keeps the form in which it came for as long as its chunk lasts.
#pragma once

#include "input/raw_row.h"
#include "write/bulk_call.h"

namespace article_upsert {

struct BatchRow : Input {
    RawRow raw;
    bool fails_call = false; // its fault is none that max_rejects covers
};

// Is given the results of a batch in input order, and with a rejected one its input.
using ResultHandler = FunctionRef<void(int64 position, const Decision&, const RawRow* input)>;

} // namespace article_upsert
