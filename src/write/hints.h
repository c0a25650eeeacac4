// Advice for the server's own errors, where the call knows a likely cause.
#pragma once

#include "call/call.h"
#include "rules/decision.h"

namespace article_upsert {

// Runs a write, and adds a hint to a violation that it raises.
void with_write_hints(const Call& call, const Decision& decision, bool in_batch,
                      FunctionRef<void()> write);

} // namespace article_upsert
