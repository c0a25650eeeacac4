#include "batch/independence.h"

namespace article_upsert {

Independence::Independence(const Request& request, const KeyFunctions& functions, size_t rows)
    : request_(request), functions_(functions),
      // Each key of a row can bring one value and two matched rows.
      hashes_(make_array<uint64>(std::bit_ceil(rows * request.keys().size() * 3 + 1))),
      uses_(make_array(hashes_.size(), unused)), current_(make_array<Use*>(request.keys().size())) {
}

Independence::Use& Independence::use_of(const KeyedRow& keyed, const RowVersion& version) {
    return use_of(hash_combine64(functions_.hash_shard(keyed) << 32 | version.tableoid,
                                 version.ctid_number()));
}

Independence::Use& Independence::use_of(uint64 hash) {
    size_t mask = hashes_.size() - 1;
    size_t slot = murmurhash32(static_cast<uint32>(hash ^ hash >> 32)) & mask;
    while (uses_[slot] != unused && hashes_[slot] != hash)
        slot = (slot + 1) & mask;
    hashes_[slot] = hash;
    return uses_[slot];
}

bool Independence::admit(const KeyedRow& keyed, const Match* matches) {
    const SearchKeys& search = keyed.search;
    KeySet taken; // values that a unique index keeps any other row from getting
    for (const Match* match = matches; match != nullptr; match = match->next) {
        if (use_of(keyed, match->version) == written)
            return false;
        taken |= match->keys & request_.single_row_keys;
    }

    KeySet open = search.used - taken;
    if (open.overlaps(unforeseen_))
        return false;

    // New rows go in first, where the earlier rows' second lookup must not find them.
    bool is_new = matches == nullptr;
    if (is_new && search.unknown.overlaps(sought_in_vain_))
        return false;
    if (!is_new)
        sought_in_vain_ |= open;

    for (int key : open) {
        Use& use = use_of(functions_.hash(search, key));
        if (use == written || (is_new && use == sought_only))
            return false;
        use = sought_only;
        current_[key] = &use;
    }
    return true;
}

void Independence::note_write(const KeyedRow& keyed, const Match* match, const ColumnSet& columns) {
    KeySet open = keyed.search.used;
    if (match == nullptr) {
        unforeseen_ |= keyed.search.unknown;
    } else {
        unforeseen_ |= unforeseen_keys(request_, keyed, columns);
        use_of(keyed, match->version) = written;
        open = open - (match->keys & request_.single_row_keys);
    }
    for (int key : open)
        *current_[key] = written;
}

KeySet unforeseen_keys(const Request& request, const KeyedRow& keyed, const ColumnSet& written) {
    KeySet keys;
    if (!written.overlaps(request.identifying))
        return keys;

    ColumnSet as_given = *keyed.input.given - request.not_as_given;
    for (int number = 0; const Key& key : request.keys()) {
        // A key that dropped out may have done so for a predicate's column that is not written.
        const ColumnSet& decisive = keyed.search.used.has(number) ? key.sources : key.reach;
        if (written.overlaps(key.reach) && !as_given.includes(decisive - request.table.generated))
            keys.add(number);
        number++;
    }
    return keys;
}

} // namespace article_upsert
