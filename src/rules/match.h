// These are the stored rows that an input matches, and their names in errors. They were read with
// the caller's own rights, so a detail may show them.
#pragma once

#include "rules/request.h"
#include "statements/statement.h"

namespace article_upsert {

inline constexpr int errcode_key_conflict = MAKE_SQLSTATE('2', '3', 'U', '0', '1');
inline constexpr int errcode_set_once_violation = MAKE_SQLSTATE('2', '3', 'U', '0', '2');

// One or more keys match this stored row. All such rows of one input form a list.
struct Match {
    KeySet keys;
    RowVersion version;
    Row row;
    Match* next;
};

// Adds what a lookup found to the list, which stays in the order of the keys.
void add_match(Match*& matches, const Fetched& found);

// Returns the values of the row's primary key, or its ctid if there is none.
const char* row_id(const Table& table, const Match& match);

// Returns a label such as "(id)=(1)".
const char* row_label(const Table& table, const Match& match);

// Returns a label such as "(slug)=(blue-notes)".
const char* search_label(const Table& table, const Key& key, Row key_parts);

[[noreturn]] void report_key_conflict(const Request& request, Row key_parts, const Match& matches);

} // namespace article_upsert
