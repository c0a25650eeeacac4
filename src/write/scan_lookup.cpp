#include "write/scan_lookup.h"

namespace article_upsert {
namespace {

// A member that is in the hash table, until it has found two rows.
struct Seeker {
    SetMember* member;
    uint64 hash;
    bool has_found;
    Seeker* next;
};

// The values of a scan last only until its next row.
Fetched keep(const Table& table, const Fetched& row, int key, const ColumnSet& read) {
    Fetched kept = {0, KeySet::of(key), row.version, make_null_row(table.width())};
    for (int column : read)
        kept.columns[column] = table.columns[column].storage.copy(row.columns[column]);
    return kept;
}

} // namespace

void look_up_by_scan(BulkCall& bulk, int key, SetMembers members, const ColumnSet& read) {
    Call& call = bulk.call;
    std::span<Seeker*> chains = make_array<Seeker*>(std::bit_ceil(2 * members.size()));
    auto chain_of = [&](uint64 hash) {
        return &chains[murmurhash32(static_cast<uint32>(hash ^ hash >> 32)) & (chains.size() - 1)];
    };
    for (SetMember* member : members) {
        CHECK_FOR_INTERRUPTS();
        uint64 hash = bulk.functions.hash(member->keyed().search, key);
        *chain_of(hash) = make<Seeker>(member, hash, false, *chain_of(hash));
    }

    const Key& described = call.request.keys()[key];
    SearchKeys stored = {.parts = make_null_row(described.end_part())};
    MemoryContext scratch = make_small_context("article_upsert scanned row");
    MemoryContext caller = CurrentMemoryContext;
    auto probe = [&](const Fetched& row) {
        if (!entry_of_row(call.request, call.evaluator, described, row.columns, stored.parts))
            return;

        uint64 hash = bulk.functions.hash(stored, key);
        for (Seeker** link = chain_of(hash); *link != nullptr;) {
            CHECK_FOR_INTERRUPTS();
            Seeker& seeker = **link;
            bool is_match = seeker.hash == hash &&
                            bulk.functions.are_equal(seeker.member->keyed().search, stored, key);
            if (is_match)
                in_context(caller, [&] {
                    add_match(seeker.member->matches, keep(call.table, row, key, read));
                });
            if (is_match && std::exchange(seeker.has_found, true))
                *link = seeker.next;
            else
                link = &seeker.next;
        }
    };
    // All members have the same values for the scope.
    const SearchKeys& any = members.front()->keyed().search;
    KeySet scope = described.narrowed_by != no_key ? KeySet::of(described.narrowed_by) : KeySet();
    StatementKind scan = {.command = Command::scan,
                          .keys = scope,
                          .null_parts = null_parts(call.request, any, scope),
                          .read = read};
    call.statements.run(scan, {.key_parts = any.parts}, [&](const Fetched& row) {
        in_context(scratch, [&] { probe(row); });
        MemoryContextReset(scratch);
    });
    MemoryContextDelete(scratch);
}

} // namespace article_upsert
