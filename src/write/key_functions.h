// Hashes and orders the key values of a batch, as the keys' indexes would tell them apart.
#pragma once

#include "write/keyed_row.h"

namespace article_upsert {

class KeyFunctions {
public:
    explicit KeyFunctions(const Request& request);

    // Equal values of a used key hash alike. Parts without a hash function are left out.
    uint64 hash(const SearchKeys& search, int key) const;
    uint32 hash_part(NullableDatum value, int part) const;
    bool hashes_all_parts() const { return hashes_all_parts_; }

    bool are_equal(const SearchKeys& a, const SearchKeys& b, int key) const;

    // These take the value in the routing column. Rows of a table without one are all alike.
    uint64 hash_routing(const KeyedRow& row) const;
    int compare_routing(const KeyedRow& a, const KeyedRow& b) const;

    // An entry to sort. It has a copy of its first value, which settles most comparisons, because
    // following the pointers to that value would cost more than comparing it.
    struct Sortable {
        const SearchKeys* search;
        NullableDatum leading;
        int leading_part;
        uint32 number; // the caller's
    };
    Sortable sortable(const KeyedRow& row, size_t number) const;

    // Sorts by the routing column and the first used key, in the same order in every session.
    void sort(std::span<Sortable> entries) const;

private:
    struct PartFunctions {
        const KeyPart* part;
        FmgrInfo hash;
        SortSupportData order;
    };

    int compare(const Sortable& a, const Sortable& b) const;
    int compare_parts(NullableDatum a, NullableDatum b, int part) const;

    std::span<const Key> keys_;
    int routing_part_;
    std::span<PartFunctions> parts_;
    bool hashes_all_parts_ = true;
};

} // namespace article_upsert
