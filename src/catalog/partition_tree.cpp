#include "catalog/partition_tree.h"

namespace article_upsert {
namespace {

constexpr int no_traits = -1;

bool is_locked_for_writing(Oid relation) {
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, relation);
    return holds_lock(tag, RowExclusiveLock);
}

} // namespace

Oid partition_root(Oid relation) {
    List* ancestors = get_rel_relispartition(relation) ? get_partition_ancestors(relation) : NIL;
    return ancestors != NIL ? llast_oid(ancestors) : relation;
}

PartitionTree::PartitionTree(const Table& table) : table_(table) {
    members_.push_back({table.oid, no_traits, false});
    doubt(table.oid);
    resolve_doubts();
    is_described_ = true;
}

size_t PartitionTree::find(Oid relation) const {
    auto found = std::ranges::lower_bound(members_, relation, {}, &Member::oid);
    return found != members_.end() && found->oid == relation ? found - members_.begin()
                                                             : members_.size();
}

int64 PartitionTree::estimated_pages() const {
    int64 pages = 0;
    for (const Member& member : members_) {
        HeapTuple entry = SearchSysCache1(RELOID, ObjectIdGetDatum(member.oid));
        if (!HeapTupleIsValid(entry))
            continue;
        pages += std::max(reinterpret_cast<Form_pg_class>(GETSTRUCT(entry))->relpages, 0);
        ReleaseSysCache(entry);
    }
    return pages;
}

void PartitionTree::doubt(Oid relation) {
    if (!OidIsValid(relation)) {
        for (Member& member : members_)
            member.is_doubted = true;
        has_doubts_ = true;
    } else if (size_t position = find(relation); position != members_.size()) {
        members_[position].is_doubted = true;
        has_doubts_ = true;
    }
}

bool PartitionTree::is_current() {
    resolve_doubts();
    return !is_outdated_;
}

void PartitionTree::refuse_new_triggers() {
    resolve_doubts();
    for (Oid partition : with_new_triggers_)
        if (is_locked_for_writing(partition))
            ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                    errmsg("a trigger was added to a partition of table \"%s\" during the call",
                           table_.name));
}

// Reading the catalogs accepts invalidations. The doubts that they raise are left for the next
// time.
void PartitionTree::resolve_doubts() {
    // An error cut the last attempt short.
    if (is_resolving_)
        doubt(InvalidOid);
    if (!std::exchange(has_doubts_, false))
        return;

    is_resolving_ = true;
    MemoryContext scratch = make_context("article_upsert partitions");
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Vector<Oid> pending;
    for (Member& member : members_)
        if (std::exchange(member.is_doubted, false))
            pending.push_back(member.oid);

    MemoryContext each = make_context("article_upsert partition");
    MemoryContextSwitchTo(each);
    for (size_t i = 0; i < pending.size(); i++) {
        CHECK_FOR_INTERRUPTS();
        read(pending[i], pending);
        MemoryContextReset(each);
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    is_resolving_ = false;
}

// Adds to "pending" the children that are not members yet.
void PartitionTree::read(Oid relation, Vector<Oid>& pending) {
    if (relation != table_.oid) {
        std::optional<PartitionTraits> traits = read_partition_traits(table_, relation);
        if (!traits)
            is_outdated_ = true;
        else if (is_described_)
            compare(members_[find(relation)], *traits);
        else
            learn(members_[find(relation)], *traits);
    }
    if (get_rel_relkind(relation) != RELKIND_PARTITIONED_TABLE)
        return;

    // An older snapshot still sees a partition that is being detached.
    ListCell* cell = nullptr;
    List* children = find_inheritance_children_extended(relation, false, NoLock, nullptr, nullptr);
    foreach (cell, children) {
        Oid child = lfirst_oid(cell);
        if (has(child))
            continue;
        pending.push_back(child);
        members_.insert(std::ranges::lower_bound(members_, child, {}, &Member::oid),
                        {child, no_traits, false});
    }
}

void PartitionTree::learn(Member& member, const PartitionTraits& traits) {
    auto same = std::find(traits_.begin(), traits_.end(), traits);
    member.traits = static_cast<int>(same - traits_.begin());
    if (same != traits_.end())
        return;

    MemoryContext scratch = MemoryContextSwitchTo(context_);
    traits_.push_back(traits.copy());
    MemoryContextSwitchTo(scratch);
}

void PartitionTree::compare(const Member& member, const PartitionTraits& traits) {
    if (member.traits != no_traits && traits_[member.traits] == traits)
        return;
    is_outdated_ = true;

    auto is_known = [&](const TriggerTraits& trigger) {
        return trigger.enabled == TRIGGER_DISABLED ||
               std::ranges::any_of(traits_, [&](const PartitionTraits& known) {
                   return std::ranges::count(known.triggers, trigger) > 0;
               });
    };
    if (!std::ranges::all_of(traits.triggers, is_known) &&
        std::ranges::count(with_new_triggers_, member.oid) == 0)
        with_new_triggers_.push_back(member.oid);
}

} // namespace article_upsert
