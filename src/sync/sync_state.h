// The state that lasts through all attempts of a sync, and its loops over many rows.
#pragma once

#include "write/bulk_call.h"
#include "pg/spool.h"
#include "input/scope.h"

namespace article_upsert {

// Inputs and rows are known by numbers, with a few bits to spare.
inline constexpr int32 max_sync_rows = 100'000'000;

// What the stages of a sync share.
class SyncState : public BulkCall {
public:
    explicit SyncState(Call& call);

    const Request& request = call.request;
    const Table& table = call.table;
    const Options& options = call.options;
    const SyncKeys& keys = *request.sync;
    Scope scope{request, options, call.scopes};
    ColumnValues park = read_column_values(table, options.park, "park");

    // It is set once comparing the lists of children ahead of the writes has proved unsafe.
    bool syncs_every_list = false;

    const Key& key(int number) const { return keys.all.keys[number]; }

    // Returns the keys that the caller has named.
    KeySet own_keys() const {
        KeySet own;
        for (int number = 0; number < std::ssize(request.keys()); number++)
            own.add(number);
        return own;
    }

    // Returns room for the values of every key.
    Row make_parts() const { return make_null_row(keys.all.part_count); }

    // See entry_of_row.
    bool entry_of(int key_number, Row row, Row parts) {
        return entry_of_row(request, call.evaluator, key(key_number), row, parts);
    }

    // The same for the row that a decision to insert or update is going to leave.
    bool entry_after(int key_number, const InputRow& input, const Decision& decision, Row parts) {
        return decision.write == Write::insert_row
                   ? entry_of_new_row(request, call.evaluator, input, key(key_number), parts)
                   : entry_of(key_number, decision.row, parts);
    }

    // Calls visit until it returns false, with a memory context that is reset now and then.
    void repeat(FunctionRef<bool()> visit);

    // The same for each record of the spool, which must not grow meanwhile.
    void for_each_record(Spool& spool, FunctionRef<void(std::span<char>)> visit);

    // The same for 0, 1 and so on, with notices of the progress.
    void for_each_number(int32 count, const char* stage, FunctionRef<void(int32)> visit);

    // As repeat, but an error that is no interruption goes to on_error and the loop goes on, so
    // visit must first step to the next item. "flush" runs before each reset, outside any
    // subtransaction.
    void repeat_catching_errors(FunctionRef<bool()> visit, FunctionRef<void(ErrorData*)> on_error,
                                FunctionRef<void()> flush);

    // Refuses one input or row too many.
    void check_count(int64 count, const char* what) const;
};

} // namespace article_upsert
