#include "write/key_functions.h"

namespace article_upsert {

namespace {

// Returns InvalidOid if no function is sure to hash equal values alike.
Oid hash_function(const KeyPart& part) {
    // The function for a container needs one for what it contains.
    if (part.takes_any_type() &&
        !OidIsValid(lookup_type_cache(part.base.type, TYPECACHE_HASH_PROC)->hash_proc))
        return InvalidOid;
    Oid hash = InvalidOid;
    get_op_hash_functions(part.equality, &hash, nullptr);

    // Other functions, such as that of "name", hash the bytes whatever the collation.
    bool follows_collation = hash == F_HASHTEXT || hash == F_HASHBPCHAR;
    return follows_collation || !OidIsValid(part.collation) ||
                   get_collation_isdeterministic(part.collation)
               ? hash
               : InvalidOid;
}

} // namespace

KeyFunctions::KeyFunctions(const Request& request)
    : keys_(request.searchable_keys()), routing_part_(request.choice.routing_part),
      parts_(make_array<PartFunctions>(request.searchable().part_count)) {
    for (const Key& key : keys_) {
        for (int number = key.first_part; const KeyPart& part : key.parts) {
            PartFunctions& functions = parts_[number++];

            if (Oid hash = hash_function(part); OidIsValid(hash))
                fmgr_info(hash, &functions.hash);
            else
                hashes_all_parts_ = false;

            functions.part = &part;
            functions.order.ssup_cxt = CurrentMemoryContext;
            // Much cheaper than a language's order, and near enough to it for locality.
            functions.order.ssup_collation =
                OidIsValid(part.collation) ? C_COLLATION_OID : InvalidOid;
            PrepareSortSupportFromOrderingOp(
                get_opfamily_member(part.operator_family, part.operand_type, part.operand_type,
                                    BTLessStrategyNumber),
                &functions.order);
        }
    }
}

uint32 KeyFunctions::hash_part(NullableDatum value, int part) const {
    PartFunctions& functions = parts_[part];
    if (value.isnull || !OidIsValid(functions.hash.fn_oid))
        return 0;
    return DatumGetUInt32(
        FunctionCall1Coll(&functions.hash, functions.part->collation, value.value));
}

int KeyFunctions::compare_parts(NullableDatum a, NullableDatum b, int part) const {
    return ApplySortComparator(a.value, a.isnull, b.value, b.isnull, &parts_[part].order);
}

uint64 KeyFunctions::hash(const SearchKeys& search, int key) const {
    uint64 hash = key;
    for (int part = keys_[key].first_part; part < keys_[key].end_part(); part++)
        hash = hash_combine64(hash, hash_part(search.parts[part], part));
    return hash;
}

bool KeyFunctions::are_equal(const SearchKeys& a, const SearchKeys& b, int key) const {
    for (int number = keys_[key].first_part; const KeyPart& part : keys_[key].parts) {
        NullableDatum from_a = a.parts[number];
        NullableDatum from_b = b.parts[number++];
        if (!part.storage.same_image(from_a, from_b) &&
            (from_a.isnull || from_b.isnull ||
             !DatumGetBool(OidFunctionCall2Coll(get_opcode(part.equality), part.collation,
                                                from_a.value, from_b.value))))
            return false;
    }
    return true;
}

uint64 KeyFunctions::hash_routing(const KeyedRow& row) const {
    return hash_part(row.routing_value, routing_part_);
}

int KeyFunctions::compare_routing(const KeyedRow& a, const KeyedRow& b) const {
    return compare_parts(a.routing_value, b.routing_value, routing_part_);
}

KeyFunctions::Sortable KeyFunctions::sortable(const KeyedRow& row, size_t number) const {
    const SearchKeys& search = row.search;
    Sortable entry = {&search, row.routing_value, routing_part_, static_cast<uint32>(number)};
    if (entry.leading.isnull && !search.used.empty()) {
        entry.leading_part = keys_[search.used.first()].first_part;
        entry.leading = search.parts[entry.leading_part];
    }
    return entry;
}

int KeyFunctions::compare(const Sortable& a, const Sortable& b) const {
    CHECK_FOR_INTERRUPTS();
    if (a.leading_part != b.leading_part)
        return a.leading_part - b.leading_part;
    if (int order = compare_parts(a.leading, b.leading, a.leading_part))
        return order;

    auto first_key = [](const SearchKeys& search) {
        return search.used.empty() ? -1 : search.used.first();
    };
    int key = first_key(*a.search);
    if (key != first_key(*b.search) || key < 0)
        return key - first_key(*b.search);
    for (int part = keys_[key].first_part; part < keys_[key].end_part(); part++)
        if (int order = compare_parts(a.search->parts[part], b.search->parts[part], part))
            return order;
    return 0;
}

// Unlike std::sort, the server's stays in bounds if a user's operator class is inconsistent.
void KeyFunctions::sort(std::span<Sortable> entries) const {
    auto compare = [](const void* a, const void* b, void* self) {
        return static_cast<const KeyFunctions*>(self)->compare(*static_cast<const Sortable*>(a),
                                                               *static_cast<const Sortable*>(b));
    };
    qsort_arg(entries.data(), entries.size(), sizeof(Sortable), compare,
              const_cast<KeyFunctions*>(this));
}

} // namespace article_upsert
