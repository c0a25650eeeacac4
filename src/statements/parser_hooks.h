// Hands the parser the conditions of keys, and defaults, as ready expressions.
//
// Written as text, an index's functions, operators and collations would be looked up by name
// again at every reanalysis, under whatever search_path the caller has by then.
#pragma once

#include "statements/statement.h"

namespace article_upsert {

// This is a ParserSetupHook whose argument is a Statement.
void set_up_parser(ParseState* parser, void* statement);

// Reports that a name in a statement has come to mean another table or column.
[[noreturn]] void report_renamed(const Table& table);

} // namespace article_upsert
