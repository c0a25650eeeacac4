#include "write/search_meter.h"

#include "catalog/partition_tree.h"

namespace article_upsert {
namespace {

// A good search touches a few pages, and a policy may look up some more for each row that it finds.
constexpr int64 pages_for_search = 32;
constexpr int64 pages_for_row = 16;

// Our scan computes the key of every row, and so takes longer for a page than a search does.
constexpr int64 scan_weight = 3;

// So few searches go in one statement, as dividing them would cost a small call too much.
constexpr size_t undivided_searches = 32;
constexpr size_t undivided_without_index = 4;

// The later values may be the costly ones. Each piece of a partitioned table may need new plans.
constexpr size_t max_piece = 256;
constexpr size_t max_partitioned_piece = 4096;

int64 touched_pages() {
    return pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read +
           pgBufferUsage.local_blks_hit + pgBufferUsage.local_blks_read;
}

} // namespace

bool SearchMeter::search(int key, size_t count, Search run) {
    if (call_.request.searchable_keys()[key].finds_one_row && !call_.has_row_security) {
        run(0, count);
        return true;
    }

    efforts_.resize(call_.request.searchable_keys().size());
    const Effort& effort = efforts_[key];
    size_t undivided =
        call_.request.unprotected_keys.has(key) ? undivided_without_index : undivided_searches;
    size_t largest = call_.table.is_partitioned ? max_partitioned_piece : max_piece;

    for (size_t first = 0, piece = 0; first < count; first += piece) {
        size_t rest = count - first;
        if (slow_.has(key) && static_cast<int64>(rest) * (effort.pages / effort.searches) >
                                  scan_weight * table_pages())
            return false;
        piece = count <= undivided ? count : std::clamp<size_t>(4 * effort.searches, 1, largest);
        piece = std::min(piece, rest);
        measure(key, piece, [&] { return run(first, piece); });
    }
    return true;
}

void SearchMeter::measure(int key, size_t count, FunctionRef<uint64()> run) {
    int64 before = touched_pages();
    uint64 rows = run();
    // The first search may have read the catalogs to make its plan.
    Effort& effort = efforts_[key];
    if (!std::exchange(effort.is_planned, true))
        return;
    effort.searches += static_cast<int64>(count);
    effort.rows += static_cast<int64>(rows);
    effort.pages += touched_pages() - before;

    // We give searches up only once they have cost what a scan would, so a wrong guess is cheap.
    int64 table = table_pages();
    int64 allowed = std::min(effort.searches * pages_for_search + effort.rows * pages_for_row,
                             effort.searches * (table / 4 + 1));
    slow_ = slow_ - KeySet::of(key);
    if (effort.pages > allowed && effort.pages >= table)
        slow_.add(key);
}

int64 SearchMeter::table_pages() const {
    if (call_.table.is_partitioned)
        return call_.table.partitions->estimated_pages();
    Relation relation = relation_open(call_.table.oid, NoLock);
    int64 pages = RelationGetNumberOfBlocks(relation);
    relation_close(relation, NoLock);
    return pages;
}

} // namespace article_upsert
