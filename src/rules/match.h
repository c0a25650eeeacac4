// The stored rows that an input matches, and how errors name them. They were read with the
// caller's own rights, so a detail may show them.
#pragma once

#include "rules/request.h"
#include "statements/statement.h"

namespace article_upsert {

inline constexpr int errcode_key_conflict = MAKE_SQLSTATE('2', '3', 'U', '0', '1');
inline constexpr int errcode_set_once_violation = MAKE_SQLSTATE('2', '3', 'U', '0', '2');

// A stored row that one or more keys match, in a list of all such rows for one input.
struct Match {
    KeySet keys;
    RowVersion version;
    Row row;
    Match* next;
};

// Adds what a lookup found to the list, which stays in the order of the keys.
void add_match(Match*& matches, const Fetched& found);

// The values of the row's primary key, or its ctid if there is none.
const char* row_id(const Table& table, const Match& match);

// "(id)=(1)"
const char* row_label(const Table& table, const Match& match);

// "(slug)=(blue-notes)"
const char* search_label(const Table& table, const Key& key, Row key_parts);

[[noreturn]] void report_key_conflict(const Request& request, Row key_parts, const Match& matches);

} // namespace article_upsert
