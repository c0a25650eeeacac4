// The functions that take any table share this code.
#pragma once

#include "call/call.h"
#include "input/row_source.h"

namespace article_upsert {

// This holds the rows that a set-returning function returns. All are stored before the first is
// returned, so every input is written whatever the query reads.
class ResultSet {
public:
    ResultSet(FunctionCallInfo fcinfo, TupleDesc type, Results wanted);

    // A packer has a method pack(position, decision, input), which makes a tuple of the type.
    template <typename Packer>
    void add(Packer& packer, int64 position, const Decision& decision, const RawRow* input) {
        if (wanted_ == Results::changes && decision.action == Action::unchanged)
            return;
        tuplestore_puttuple(
            store_, in_context(packing_, [&] { return packer.pack(position, decision, input); }));
        MemoryContextReset(packing_);
    }

    void add(HeapTuple packed) { tuplestore_puttuple(store_, packed); }

    void clear() { tuplestore_clear(store_); }

private:
    Tuplestorestate* store_ = nullptr;
    Results wanted_;
    MemoryContext packing_ = make_context("article_upsert result");
};

// Opens the table, and runs body with the keys and options resolved against it.
void call_on_table(Oid table, const Options& options, FunctionRef<void(Call&)> body);

// Reads and writes one row, with none of a batch's apparatus.
Decision upsert_raw_row(Call& call, const RawRow& row);

// Returns the column "error" for a rejected input. Only upsert and upsert_sync pass the "input",
// and get it back with the keys that made a conflict.
NullableDatum error_object(const Request& request, const Decision& decision, const RawRow* input);

} // namespace article_upsert
