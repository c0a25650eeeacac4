#include "call/request_cache.h"

namespace article_upsert {
namespace {

constexpr int max_entries = 256;
constexpr size_t max_bytes = size_t{48} * 1024 * 1024;

CachedRequest* entries = nullptr;
uint64 invalidation_count = 0;

// Callbacks can run in the middle of a call, so they free nothing.
template <typename Test>
void mark_stale(Test is_affected) {
    invalidation_count++;
    for (CachedRequest* entry = entries; entry != nullptr; entry = entry->next)
        entry->is_stale |= is_affected(*entry);
}

void on_relation_change(Datum /*unused*/, Oid relation) {
    mark_stale([&](const CachedRequest& entry) {
        return !OidIsValid(relation) || entry.request.table.is_made_of(relation);
    });
}

// A domain's default is part of its type.
void on_type_change(Datum /*unused*/, int /*cache*/, uint32 hash) {
    mark_stale([&](const CachedRequest& entry) {
        return hash == 0 ||
               std::count(entry.type_hashes.begin(), entry.type_hashes.end(), hash) > 0;
    });
}

// A function in a default, check or policy may have changed its volatility.
void on_function_change(Datum /*unused*/, int /*cache*/, uint32 /*hash*/) {
    mark_stale([](const CachedRequest& /*unused*/) { return true; });
}

std::span<const uint32> hash_column_types(const Table& table) {
    Vector<uint32> hashes;
    for (int column : table.live)
        hashes.push_back(
            GetSysCacheHashValue1(TYPEOID, ObjectIdGetDatum(table.columns[column].type)));
    return elements(hashes);
}

CachedRequest& add_entry(Relation relation, const RequestSpec& spec) {
    uint64 invalidations_before = invalidation_count;
    // Until the entry is complete, its memory goes with the caller's.
    MemoryContext context = make_small_context("article_upsert request");
    CachedRequest* entry = in_context(context, [&] {
        const Request& request = *spec.resolve(*describe_table(relation));
        std::span<char> signature = make_array<char>(spec.signature.size());
        spec.signature.copy(signature.data(), signature.size());
        return make<CachedRequest>(
            nullptr, context, std::string_view(signature.data(), signature.size()), request,
            PlanCache(request.table, request.keys()), hash_column_types(request.table));
    });

    // Our lock lets only harmless changes through meanwhile, but the next call must see them.
    entry->is_stale = invalidation_count != invalidations_before;
    MemoryContextSetParent(context, CacheMemoryContext);
    entry->next = std::exchange(entries, entry);
    return *entry;
}

} // namespace

CachedRequest& find_request(Relation relation, const RequestSpec& spec) {
    for (CachedRequest** link = &entries; *link != nullptr; link = &(*link)->next) {
        CachedRequest& entry = **link;
        if (entry.request.table.oid == RelationGetRelid(relation) && !entry.is_stale &&
            entry.signature == spec.signature) {
            *link = entry.next;
            entry.next = std::exchange(entries, &entry);
            return entry;
        }
    }
    trim_requests();
    return add_entry(relation, spec);
}

void trim_requests() {
    int count = 0;
    size_t bytes = 0;
    for (CachedRequest** link = &entries; *link != nullptr;) {
        CachedRequest& entry = **link;
        size_t size = MemoryContextMemAllocated(entry.context, false) + entry.plans.bytes();
        bool fits = count < max_entries && bytes + size <= max_bytes;
        if (entry.users > 0 || (fits && !entry.is_stale)) {
            count++;
            bytes += size;
            link = &entry.next;
        } else {
            *link = entry.next;
            entry.plans.free_all();
            MemoryContextDelete(entry.context);
        }
    }
}

void watch_catalogs() {
    CacheRegisterRelcacheCallback(on_relation_change, 0);
    CacheRegisterSyscacheCallback(TYPEOID, on_type_change, 0);
    CacheRegisterSyscacheCallback(PROCOID, on_function_change, 0);
}

} // namespace article_upsert
