// Gives each input its row, and finds the inputs that share a key value and the rows that no input
// is about. The outcome does not depend on the order of either.
#pragma once

#include "sync/comparison.h"

namespace article_upsert {

inline constexpr int errcode_duplicate_input = MAKE_SQLSTATE('2', '3', 'U', '0', '3');

inline constexpr int32 no_row = -1;

// Under "conflicts": "first_key", an unclaimed row that a weaker key of an input matches. The input
// has claimed another row, so this one is simply missing from the feed.
struct Displacement {
    int32 input;
    int32 row;
    int key;
    const char* stays_because = nullptr; // NULL if it is among the missing rows
};

class Matching {
public:
    Matching(SyncState& sync, Feed& feed, StoredRows& stored, const Difference& difference);

    // The inputs in the order of their keys.
    std::span<const int32> input_order() const { return input_order_.elements(); }

    // Whether another input counts instead, under "duplicates": "last".
    bool is_superseded(int32 input) const { return inputs_[input].is_superseded; }

    // Raises the error of an input that shares a key value with another.
    void refuse_duplicate(int32 input, const SearchKeys& search) const;

    // Returns the row that it has claimed, and the unclaimed rows that its keys match, unless it
    // displaces those.
    Match* matches_of(int32 input) const;

    // For an input that has no more than one of those.
    int32 row_of(int32 input) const { return claimed_rows_[input]; }

    std::span<const Displacement> displaced_by(int32 input) const;

    // The rows that are missing from the input, in the order of their keys.
    std::span<const int32> missing_rows() const { return missing_rows_.elements(); }

    // Whether some input's key matches the row, so that the row must stay.
    bool is_spoken_for(int32 row) const { return is_spoken_for_[row]; }

    // Returns the keys without an index by which some input matches another row than its own.
    const KeySet& contested_keys() const { return contested_keys_; }

    // Counts the rows that "within" selects and that are not soft-deleted.
    int64 rows_in_scope() const { return rows_in_scope_; }

    // Frees what is_superseded, refuse_duplicate and matches_of need.
    void release_matches();

private:
    static constexpr int8 no_claim = -1;
    static constexpr int32 no_duplicates = -1;
    static constexpr size_t max_listed_positions = 8;

    struct InputState {
        int32 position = 0;
        int32 duplicates = no_duplicates;
        int8 claiming_key = no_claim;
        bool has_fault = false;
        bool is_superseded = false;
        bool is_ordered = false;
    };

    struct StoredState {
        int8 claiming_key = no_claim;
        bool is_matched : 1 = false;
        bool is_within : 1 = false;
        bool is_marked : 1 = false;
        bool is_ordered : 1 = false;
    };

    // What one key matches.
    struct KeyMatches {
        std::span<int32> first_row; // by input
        std::span<int32> next_row;  // by row; empty unless two rows have the same value

        int32 after(int32 row) const { return next_row.empty() ? no_row : next_row[row]; }
    };

    // Inputs that share a value.
    struct DuplicateGroup {
        int32 key;
        int32 count;
        std::array<int32, max_listed_positions> first_positions;
    };

    void group_by_keys();
    void add_group(int key, std::span<const int32> inputs, std::span<const int32> rows);
    int32 latest_of(std::span<const int32> inputs);
    void add_duplicates(int key, std::span<const int32> inputs);
    void claim_rows(int key);
    bool is_contested(int key) const;
    void order_keyless_inputs();
    bool displaces_rows(int32 input) const;
    std::span<bool> find_protected_rows() const;
    void displace_rows();
    const char* why_it_stays(const StoredState& row) const;
    void find_missing_rows();
    bool would_take_long(int32 input, const KeyMatches& matches) const;

    SyncState& sync_;
    Feed& feed_;
    StoredRows& stored_;
    const Difference& difference_;
    std::span<int32> claimed_rows_; // by input
    std::span<bool> is_spoken_for_; // by row
    GrowingArray<int32> input_order_;
    GrowingArray<int32> missing_rows_;
    GrowingArray<Displacement> displacements_; // in the order of their inputs
    int64 rows_in_scope_;
    KeySet contested_keys_;

    MemoryContext context_ = make_context("article_upsert matching"); // holds what follows
    std::span<InputState> inputs_;
    std::span<StoredState> rows_;
    std::span<KeyMatches> matches_; // by key
    GrowingArray<DuplicateGroup> duplicates_;
};

} // namespace article_upsert
