#include "pg/spelling.h"

namespace article_upsert {

// A name is near if, apart from case, at most three edits and at most half of it are wrong.
const char* nearest_name(std::string_view name, std::span<const char* const> candidates) {
    constexpr int max_edits = 3;
    // A JSON key can be of any length.
    if (name.size() > size_t{2} * NAMEDATALEN)
        return nullptr;

    int length = static_cast<int>(name.size());
    const char* wanted = asc_tolower(name.data(), name.size());
    int allowed = std::min(max_edits, pg_mbstrlen_with_len(wanted, length) / 2);
    const char* nearest = nullptr;

    for (const char* candidate : candidates) {
        size_t size = strlen(candidate);
        int edits = varstr_levenshtein(wanted, length, asc_tolower(candidate, size),
                                       static_cast<int>(size), 1, 1, 1, true);
        if (edits <= allowed) {
            nearest = candidate;
            allowed = edits - 1;
        }
    }
    return nearest;
}

const char* choices_hint(std::string_view name, std::span<const char* const> choices) {
    if (const char* nearest = nearest_name(name, choices))
        return psprintf("Perhaps you meant \"%s\".", nearest);

    StringInfo list = makeStringInfo();
    for (const char* choice : choices)
        appendStringInfo(list, "%s\"%s\"", list->len > 0 ? ", " : "", choice);
    return psprintf("The choices are %s.", list->data);
}

} // namespace article_upsert
