#include "statements/partition_router.h"

#include "catalog/names.h"

namespace article_upsert {

// One partitioned table of the tree.
struct PartitionRouter::Level {
    Oid oid;
    const Level* parent;
    Relation relation;
    PartitionKey partition_key;
    PartitionDesc partitions;
    // Each key has the numbers of its parts that make up the partition key, or none if it lacks
    // one.
    std::span<std::span<int>> parts_by_key;
    std::span<Level*> children = {}; // holds the partitioned ones, once they have been needed
};

namespace {

constexpr int no_partition = -1;

// Values that are equal as parts of the key must be sure to lie in one partition.
bool compares_alike(const KeyPart& part, PartitionKey partition_key, int position) {
    Oid type = partition_key->partopcintype[position];
    int16 strategy = partition_key->strategy == PARTITION_STRATEGY_HASH ? HTEqualStrategyNumber
                                                                        : BTEqualStrategyNumber;
    return part.collation == partition_key->partcollation[position] &&
           part.equality ==
               get_opfamily_member(partition_key->partopfamily[position], type, type, strategy);
}

// A unique index has every column of every partition key, so this fails only for other keys.
std::span<int> parts_of_partition_key(const Table& table, const Key& key, Relation relation) {
    PartitionKey partition_key = RelationGetPartitionKey(relation);
    std::span<int> numbers = make_array<int>(partition_key->partnatts);

    for (int i = 0; i < partition_key->partnatts; i++) {
        AttrNumber attribute = partition_key->partattrs[i];
        if (attribute == InvalidAttrNumber)
            return {};
        // A partition may have its columns in another order.
        int column = find_column(table, NameStr(*attnumAttName(relation, attribute)));
        auto part = std::find_if(key.parts.begin(), key.parts.end(), [&](const KeyPart& candidate) {
            return candidate.column == column && compares_alike(candidate, partition_key, i);
        });
        if (column == no_column || part == key.parts.end())
            return {};
        numbers[i] = key.first_part + static_cast<int>(part - key.parts.begin());
    }
    return numbers;
}

// Returns the partition whose bounds hold the values, and so never the default partition.
int search_bounds(PartitionKey key, PartitionBoundInfo bounds, Datum* values, bool* nulls) {
    if (key->strategy == PARTITION_STRATEGY_HASH) {
        uint64 hash = compute_partition_hash_value(key->partnatts, key->partsupfunc,
                                                   key->partcollation, values, nulls);
        return bounds->indexes[hash % bounds->nindexes];
    }
    if (std::count(nulls, nulls + key->partnatts, true) > 0)
        return key->strategy == PARTITION_STRATEGY_LIST ? bounds->null_index : no_partition;

    bool is_equal = false;
    if (key->strategy == PARTITION_STRATEGY_LIST) {
        int offset = partition_list_bsearch(key->partsupfunc, key->partcollation, bounds, values[0],
                                            &is_equal);
        return offset >= 0 && is_equal ? bounds->indexes[offset] : no_partition;
    }
    // This finds the last bound that is not above the values. A partition is listed at its upper
    // one.
    int offset = partition_range_datum_bsearch(key->partsupfunc, key->partcollation, bounds,
                                               key->partnatts, values, &is_equal);
    return bounds->indexes[offset + 1];
}

int find_partition(const PartitionRouter::Level& level, std::span<const int> numbers, Row parts) {
    if (level.partitions->nparts == 0)
        return no_partition;

    std::array<Datum, PARTITION_MAX_KEYS> values;
    std::array<bool, PARTITION_MAX_KEYS> nulls;
    for (size_t i = 0; i < numbers.size(); i++) {
        values[i] = parts[numbers[i]].value;
        nulls[i] = parts[numbers[i]].isnull;
    }
    PartitionBoundInfo bounds = level.partitions->boundinfo;
    int index = search_bounds(level.partition_key, bounds, values.data(), nulls.data());
    return index != no_partition ? index : bounds->default_index;
}

} // namespace

PartitionRouter::PartitionRouter(const Table& table, std::span<const Key> keys)
    : table_(table), keys_(keys) {
    Assert(table.is_partitioned);
    open_level(relation_open(table.oid, NoLock), nullptr);
}

PartitionRouter::Level* PartitionRouter::open_level(Relation relation, const Level* parent) {
    std::span<std::span<int>> parts_by_key = make_array<std::span<int>>(keys_.size());
    for (size_t key = 0; key < keys_.size(); key++)
        parts_by_key[key] = parts_of_partition_key(table_, keys_[key], relation);

    // Whether a partition that is being detached still counts is left to the planner.
    levels_.push_back(make<Level>(RelationGetRelid(relation), parent, relation,
                                  RelationGetPartitionKey(relation),
                                  RelationGetPartitionDesc(relation, false), parts_by_key));
    return levels_.back();
}

// Returns NULL if another transaction has just detached and dropped it.
PartitionRouter::Level* PartitionRouter::child_level(Level& level, int index) {
    if (level.children.empty())
        level.children = make_array<Level*>(level.partitions->nparts);
    if (level.children[index] == nullptr)
        if (Relation relation = try_relation_open(level.partitions->oids[index], AccessShareLock))
            level.children[index] = open_level(relation, &level);
    return level.children[index];
}

PartitionRouter::Route PartitionRouter::route(int key, Row key_parts) {
    for (Level* level = levels_.front(); !level->parts_by_key[key].empty();) {
        int index = find_partition(*level, level->parts_by_key[key], key_parts);
        if (index != no_partition && level->partitions->is_leaf[index])
            return {level->partitions->oids[index], level};

        Level* child = index != no_partition ? child_level(*level, index) : nullptr;
        if (child == nullptr)
            return {InvalidOid, level};
        level = child;
    }
    return {};
}

PartitionList PartitionRouter::partitions_of(std::span<const Route> routes) {
    Vector<Partition> partitions;
    for (const Route& route : routes) {
        if (route.parent == nullptr)
            return {};
        if (OidIsValid(route.leaf))
            partitions.push_back({route.leaf, route.parent->oid});
        for (const Level* level = route.parent; level != nullptr; level = level->parent)
            partitions.push_back(
                {level->oid, level->parent != nullptr ? level->parent->oid : InvalidOid});
    }
    std::sort(partitions.begin(), partitions.end());
    partitions.erase(std::unique(partitions.begin(), partitions.end()), partitions.end());
    return elements(partitions);
}

void PartitionRouter::close() {
    for (const Level* level : levels_)
        relation_close(level->relation, NoLock);
}

} // namespace article_upsert
