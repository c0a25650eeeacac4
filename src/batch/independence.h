// Finds how many rows of a batch can be written together, with the result of writing them in turn.
//
// Rows are shown in input order, with what one lookup found for all of them. That is what a row
// would have found in its turn, unless an earlier one writes a row or a key value that it seeks.
// Values are known by their hashes, so a doubt only ends the run early.
#pragma once

#include "batch/key_functions.h"
#include "row/row_statements.h"

namespace article_upsert {

class Independence {
public:
    Independence(const Request& request, const KeyFunctions& functions, size_t rows);

    // Whether the row is independent of those before it. If so, it becomes the current row.
    bool admit(const KeyedRow& keyed, const Match* matches);

    // Notes what the current row is going to write.
    void note_write(const KeyedRow& keyed, const Match* match, const ColumnSet& columns);

private:
    enum Use : uint8 {
        unused,
        sought_only,
        written,
    };

    Use& use_of(uint64 hash);
    Use& use_of(const KeyedRow& keyed, const RowVersion& version);

    const Request& request_;
    const KeyFunctions& functions_;
    std::span<uint64> hashes_; // an open-addressed table, with uses_
    std::span<Use> uses_;
    std::span<Use*> current_; // by key
    KeySet unforeseen_;       // keys in which some row gets a value that it did not seek
    KeySet sought_in_vain_;   // by rows that are not inserted
};

// The keys in which an update may leave other values than those that it sought.
KeySet unforeseen_keys(const Request& request, const KeyedRow& keyed, const ColumnSet& written);

} // namespace article_upsert
