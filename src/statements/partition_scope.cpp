#include "statements/partition_scope.h"

namespace article_upsert {
namespace {

using Route = PartitionRouter::Route;

constexpr size_t max_slice_partitions = 16;

// An INSERT has no keys, and finds its partitions as it goes.
bool is_routed(const Table& table, const StatementKind& kind) {
    return table.is_partitioned && table.can.use_generic_plans && !kind.keys.empty();
}

// A row that a statement finds matches at least one of these.
KeySet searched_keys(const StatementKind& kind) {
    bool is_any_enough = kind.command == Command::exists || kind.command == Command::look_up;
    return is_any_enough ? kind.keys : KeySet::of(kind.keys.first());
}

// Rows that no partition accepts come first, all together.
std::span<uint32> order_by_partition(std::span<const Route> routes) {
    std::span<uint32> order = make_array<uint32>(routes.size());
    std::iota(order.begin(), order.end(), 0);
    auto precedes = [&](uint32 a, uint32 b) {
        return std::pair(routes[a].leaf, a) < std::pair(routes[b].leaf, b);
    };
    if (!std::is_sorted(order.begin(), order.end(), precedes))
        std::sort(order.begin(), order.end(), precedes);
    return order;
}

} // namespace

PartitionList partitions_for_row(const Table& table, std::span<const Key> keys,
                                 const StatementKind& kind, const Operands& operands) {
    if (!is_routed(table, kind))
        return {};

    PartitionRouter router(table, keys);
    Vector<Route> routes;
    for (int key : searched_keys(kind))
        routes.push_back(router.route(key, operands.key_parts));
    router.close();
    return PartitionRouter::partitions_of(elements(routes));
}

Vector<SetSlice> slice_set(const Table& table, std::span<const Key> keys, const StatementKind& kind,
                           size_t count, FunctionRef<Operands(size_t)> operands) {
    Vector<SetSlice> slices;
    bool has_routes = is_routed(table, kind) && searched_keys(kind).size() == 1;
    std::span<Route> routes = make_array<Route>(has_routes ? count : 0);
    if (has_routes) {
        PartitionRouter router(table, keys);
        for (size_t i = 0; has_routes && i < count; i++) {
            CHECK_FOR_INTERRUPTS();
            routes[i] = router.route(kind.keys.first(), operands(i).key_parts);
            has_routes = routes[i].parent != nullptr;
        }
        router.close();
    }
    if (!has_routes) {
        slices.push_back({count});
        return slices;
    }

    std::span<uint32> order = order_by_partition(routes);
    for (size_t first = 0, end = 0; first < count; first = end) {
        Vector<Route> reached;
        for (; end < count; end++) {
            const Route& route = routes[order[end]];
            if (!reached.empty() && reached.back().leaf == route.leaf)
                continue;
            if (reached.size() == max_slice_partitions)
                break;
            reached.push_back(route);
        }
        slices.push_back(
            {end - first, &order[first], PartitionRouter::partitions_of(elements(reached))});
    }
    return slices;
}

} // namespace article_upsert
