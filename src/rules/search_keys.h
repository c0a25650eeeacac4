// These functions work out which keys take part for an input, and with which values.
#pragma once

#include "rules/decision.h"

namespace article_upsert {

// A key that is in neither set is one whose index would not hold the row.
struct SearchKeys {
    KeySet used = {};
    KeySet unknown = {}; // the input says too little to compute them
    Row parts;           // the values of the used keys; see Key::first_part
    // One of them is a default that may come out differently once the table has changed.
    bool may_go_stale = false;
};

// The keys in "left_out" count as unknown.
SearchKeys make_search_keys(const Request& request, Evaluator& evaluator, const InputRow& input,
                            const KeySet& left_out = {});

// Computes the entry that inserting the input would make in the key's index; see Key::first_part.
// Returns false if there is none that could meet another, or if a volatile default decides it.
bool entry_of_new_row(const Request& request, Evaluator& evaluator, const InputRow& input,
                      const Key& key, Row parts);

// Returns what the part would be if the input were inserted, or NULL if a volatile default decides.
NullableDatum value_in_new_row(const Request& request, Evaluator& evaluator, const InputRow& input,
                               const KeyPart& part);

// Returns the parts of these keys that are NULL, as only those of NULLS NOT DISTINCT indexes can
// be.
PartSet null_parts(const Request& request, const SearchKeys& search, const KeySet& keys);

// Refuses to insert a row that a rerun of the same input would insert again.
void require_findable(const Request& request, Evaluator& evaluator, const InputRow& input,
                      const SearchKeys& search);

// An input that gives no key asks for a new row every time, if the table generates one. The columns
// of "scope" and "within" do not count, as every input has them.
bool asks_for_fresh_key(const Request& request, const InputRow& input);

[[noreturn]] void report_unfindable(const Request& request, Evaluator& evaluator,
                                    const InputRow& input, const SearchKeys& search);

bool is_same_search(const Request& request, const SearchKeys& a, const SearchKeys& b);

// The next three take a row that has all the columns that the key reads, or those that they are
// generated from.

// Returns whether the row has, in this key, just the values that were searched for.
bool has_searched_values(const Request& request, Evaluator& evaluator, const SearchKeys& search,
                         const Key& key, Row row);

// Computes the row's entry in the key's index. Returns false if there is none that a search could
// find.
bool entry_of_row(const Request& request, Evaluator& evaluator, const Key& key, Row row, Row parts);

// Returns whether some search by this key could find the row.
bool can_be_found(const Request& request, Evaluator& evaluator, const Key& key, Row row);

} // namespace article_upsert
