#include "batch/independence.h"

namespace article_upsert {

Independence::Independence(Call& call, const KeyFunctions& functions, size_t rows)
    : call_(call), request_(call.request), functions_(functions),
      // Each key of a row can bring one value and two matched rows.
      hashes_(make_array<uint64>(std::bit_ceil(rows * request_.keys().size() * 3 + 1))),
      uses_(make_array(hashes_.size(), unused)),
      current_(make_array<Use*>(request_.keys().size())) {}

Independence::Use& Independence::use_of(const KeyedRow& keyed, const RowVersion& version) {
    return use_of(hash_combine64(functions_.hash_routing(keyed) << 32 | version.tableoid,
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

    // A set's inserts are made first. If an earlier row has to be looked up again after that, it
    // must not find the row of a later input.
    bool is_new = matches == nullptr && may_insert(request_, keyed.input);
    if (is_new && search.unknown.overlaps(searched_in_vain_))
        return false;
    if (!is_new)
        searched_in_vain_ |= open;

    for (int key : open) {
        Use& use = use_of(functions_.hash(search, key));
        if (use == written || (is_new && use == searched))
            return false;
        use = searched;
        current_[key] = &use;
    }
    return true;
}

KeySet Independence::note_write(const KeyedRow& keyed, const Decision& decision) {
    KeySet unforeseen;
    switch (decision.write) {
    case Write::none:
    case Write::lock_row:
        // Its children may yet change, and it then counts as updated.
        if (keyed.input.lists != nullptr && decision.match != nullptr)
            use_of(keyed, decision.match->version) = written;
        return unforeseen;
    case Write::insert_row:
        unforeseen = keyed.search.unknown;
        break;
    case Write::update_row:
        unforeseen = unforeseen_by_update(keyed, decision);
        break;
    case Write::delete_row:
        break;
    }
    unforeseen_ |= unforeseen;

    KeySet open = keyed.search.used;
    if (const Match* match = decision.match) {
        Assert(match->next == nullptr && use_of(keyed, match->version) != written);
        use_of(keyed, match->version) = written;
        open = open - (match->keys & request_.single_row_keys);
    }
    for (int key : open) {
        // admit has just entered each of these values.
        Assert(current_[key] != nullptr && *current_[key] != unused);
        *current_[key] = written;
    }
    return unforeseen;
}

KeySet Independence::unforeseen_by_update(const KeyedRow& keyed, const Decision& decision) const {
    KeySet keys;
    if (!decision.written.overlaps(request_.identifying))
        return keys;

    ColumnSet as_given = *keyed.input.given - request_.not_as_given;
    for (int number = 0; number < std::ssize(request_.keys()); number++) {
        const Key& key = request_.keys()[number];
        if (!decision.written.overlaps(key.reach))
            continue;
        // A key that is not used may have dropped out for a predicate's column that is not written.
        const ColumnSet& decisive = keyed.search.used.has(number) ? key.sources : key.reach;
        // A soft delete writes none of the input's keys, but mostly takes the row out of the index.
        if (keyed.input.deletes ? can_be_found(request_, call_.evaluator, key, decision.row)
                                : !as_given.includes(decisive - request_.table.generated))
            keys.add(number);
    }
    return keys;
}

} // namespace article_upsert
