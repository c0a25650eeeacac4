// These are the only places where errors are intercepted.
#pragma once

#include "pg/function_ref.h"

namespace article_upsert {

// Runs body in a subtransaction, which commits if body returns true and rolls back if not.
//
// An error rolls it back too. It is then returned, in the current memory context, if expected
// says so, and thrown again whole otherwise. A cancel is always thrown again.
ErrorData* try_in_subtransaction(FunctionRef<bool()> body,
                                 FunctionRef<bool(const ErrorData&)> expected);

// Runs body in a subtransaction, and returns its error, if any. An interruption is thrown again.
ErrorData* catch_error(FunctionRef<void()> body);

// Returns whether a row failed for its own data.
bool is_row_fault(const ErrorData& error);

// Returns whether the error says nothing about the data: a cancel, a timeout, a clash with another
// transaction, or a server that is short of resources or damaged.
bool is_interruption(const ErrorData& error);

// Counts one more user while body runs, however it ends.
void while_counted(int& users, FunctionRef<void()> body);

// Runs body, and on_report whenever a message is raised inside it.
void with_error_context(FunctionRef<void()> on_report, FunctionRef<void()> body);

// Runs body. If that fails, "amend" may change the error before it is thrown again.
void amend_errors(FunctionRef<void()> body, FunctionRef<void(ErrorData&)> amend);

// Runs body. If it ends in an error, in_trigger says whether a trigger that it fired raised that.
void watch_for_trigger_errors(bool& in_trigger, FunctionRef<void()> body);

} // namespace article_upsert
