// Hashes and orders the key values of a batch, as the keys' indexes would tell them apart.
#pragma once

#include "rules/probe.h"

namespace article_upsert {

class KeyFunctions {
public:
    explicit KeyFunctions(const Request& request);

    // Equal values of a sought key hash alike. Parts without a hash function are left out.
    uint64 hash(const Probe& probe, int key) const;
    bool hashes_all_parts() const { return hashes_all_parts_; }

    // An order, by the first sought key, that is the same in every session.
    int compare(const Probe& a, const Probe& b) const;

private:
    struct PartFunctions {
        FmgrInfo hash;
        SortSupportData order;
    };

    std::span<const Key> keys_;
    std::span<PartFunctions> parts_;
    bool hashes_all_parts_ = true;
};

} // namespace article_upsert
