#include "call/request_cache.h"

#include "catalog/partition_tree.h"
#include "pg/hooks.h"

namespace article_upsert {
namespace {

constexpr int max_entries = 256;
constexpr size_t max_bytes = size_t{48} * 1024 * 1024;

CachedRequest* entries = nullptr;

// We keep the latest invalidations for an entry that was being built when they came.
std::array<Invalidation, 256> recent_invalidations;
uint64 invalidation_count = 0;

// Callbacks can run in the middle of a call, so they free nothing.
void apply(Invalidation invalidation, CachedRequest& entry) {
    entry.is_stale |= entry.dependencies.are_hit_by(invalidation);
    if (PartitionTree* partitions = entry.request.table.partitions;
        partitions != nullptr && invalidation.cache == Invalidation::relcache)
        partitions->doubt(invalidation.value);
}

void on_invalidation(int cache, uint32 value) {
    recent_invalidations[invalidation_count++ % recent_invalidations.size()] = {cache, value};
    for (CachedRequest* entry = entries; entry != nullptr; entry = entry->next)
        apply({cache, value}, *entry);
}

void on_relcache_invalidation(Datum /*unused*/, Oid relation) {
    on_invalidation(Invalidation::relcache, relation);
}

void catch_up(CachedRequest& entry, uint64 first_missed) {
    if (invalidation_count - first_missed > recent_invalidations.size())
        apply({Invalidation::relcache, InvalidOid}, entry);
    else
        for (uint64 number = first_missed; number < invalidation_count; number++)
            apply(recent_invalidations[number % recent_invalidations.size()], entry);
}

bool is_current(CachedRequest& entry) {
    if (PartitionTree* partitions = entry.request.table.partitions; partitions != nullptr) {
        // A partition changes without a lock on its parent. And if this transaction had that lock
        // already, taking it again has not looked for invalidations.
        AcceptInvalidationMessages();
        if (!partitions->is_current())
            entry.is_stale = true;
    }
    return !entry.is_stale;
}

CachedRequest& add_entry(Relation relation, const RequestSpec& spec) {
    uint64 invalidations_before = invalidation_count;
    // Until the entry is complete, its memory goes with the caller's.
    MemoryContext context = make_small_context("article_upsert request");
    CachedRequest* entry = in_context(context, [&] {
        const Request& request = *spec.resolve(*describe_table(relation));
        std::span<char> signature = make_array<char>(spec.signature.size());
        spec.signature.copy(signature.data(), signature.size());
        return make<CachedRequest>(nullptr, context,
                                   std::string_view(signature.data(), signature.size()), request,
                                   PlanCache(request.table, request.searchable_keys()),
                                   Dependencies(request.table, relation));
    });

    // Our lock lets only harmless changes through meanwhile, but the next call must see them.
    catch_up(*entry, invalidations_before);
    MemoryContextSetParent(context, CacheMemoryContext);
    entry->next = std::exchange(entries, entry);
    return *entry;
}

} // namespace

CachedRequest& find_request(Relation relation, const RequestSpec& spec) {
    for (CachedRequest** link = &entries; *link != nullptr; link = &(*link)->next) {
        CachedRequest& entry = **link;
        if (entry.request.table.oid == RelationGetRelid(relation) && !entry.is_stale &&
            entry.signature == spec.signature && is_current(entry)) {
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
    CacheRegisterRelcacheCallback(on_relcache_invalidation, 0);
    for (int cache : Dependencies::syscaches)
        observe_syscache<on_invalidation>(cache);
}

} // namespace article_upsert
