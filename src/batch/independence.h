// Finds how many rows of a batch can be written together, with the result of writing them in turn.
//
// Rows are shown in input order, with what one lookup found for all of them. That is what a row
// would have found in its turn, unless an earlier one writes a stored row that it matches or a key
// value that it searches for. Values are known by their hashes, so a doubt only ends the set early.
#pragma once

#include "write/key_functions.h"

namespace article_upsert {

class Independence {
public:
    Independence(Call& call, const KeyFunctions& functions, size_t rows);

    // Whether the row is independent of those before it. If so, it becomes the current row.
    bool admit(const KeyedRow& keyed, const Match* matches);

    // Notes what the current row is going to write. Returns the keys in which that may leave other
    // values than those that it searched for.
    KeySet note_write(const KeyedRow& keyed, const Decision& decision);

private:
    enum Use : uint8 {
        unused,
        searched,
        written,
    };

    Use& use_of(uint64 hash);
    Use& use_of(const KeyedRow& keyed, const RowVersion& version);
    KeySet unforeseen_by_update(const KeyedRow& keyed, const Decision& decision) const;

    Call& call_;
    const Request& request_;
    const KeyFunctions& functions_;
    std::span<uint64> hashes_; // an open-addressed table, with uses_
    std::span<Use> uses_;
    std::span<Use*> current_; // by key
    KeySet unforeseen_;       // keys in which some row gets a value that it did not search for
    KeySet searched_in_vain_; // by rows that are not inserted
};

} // namespace article_upsert
