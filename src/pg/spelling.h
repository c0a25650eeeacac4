// Guesses at what a misspelt name was meant to be.
#pragma once

#include "pg/server.h"

namespace article_upsert {

// Returns the candidate that is most like the name, or NULL if none is near enough to be worth a
// hint.
const char* nearest_name(std::string_view name, std::span<const char* const> candidates);

// Returns a hint for a name that is none of these few. It names the nearest one, or else all.
const char* choices_hint(std::string_view name, std::span<const char* const> choices);

} // namespace article_upsert
