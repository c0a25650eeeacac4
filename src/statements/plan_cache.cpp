#include "statements/plan_cache.h"

#include "statements/parser_hooks.h"
#include "statements/sql_text.h"

namespace article_upsert {
namespace {

// Rows with different fields need different statements, so there can be any number. A partitioned
// table also needs one for each partition, and gets a larger cache.
constexpr size_t usual_statements = 128;
constexpr size_t usual_bytes = size_t{8} * 1024 * 1024;
constexpr size_t partitioned_statements = 512;
constexpr size_t partitioned_bytes = size_t{24} * 1024 * 1024;

// A statement that has been passed over so many times makes way for another partition's.
constexpr uint64 max_idle_uses = 16 * partitioned_statements;

// Beyond this, searches that differ only in the columns that they read share one statement.
constexpr uint64 max_exact_searches = 16;

// Where costs chose the index, they were those of the table as it was then, perhaps empty. Planning
// again after geometrically growing numbers of rows corrects that without waiting for ANALYZE.
constexpr uint64 first_replan_rows = 1024;
constexpr uint64 replan_growth = 8;

// Returns false where the server would parse the text again, although its names may have changed.
bool is_current(const Prepared& prepared) {
    CachedPlanSource* source = prepared.source();
    if (!source->is_valid)
        return false;
    if (source->dependsOnRLS &&
        (source->rewriteRoleId != GetUserId() || source->rewriteRowSecurity != row_security))
        return false;
    return has_current_search_path(source);
}

// This does what an invalidation does, so the next execution plans the parsed statement again. The
// server has no function for it. Parsing again instead makes calls that are spread over 1,000
// partitions a tenth to a quarter slower.
void discard_plan(Prepared& prepared) {
    if (CachedPlan* plan = prepared.source()->gplan)
        plan->is_valid = false;
}

bool is_for(const Prepared& prepared, PartitionList partitions) {
    return std::equal(partitions.begin(), partitions.end(), prepared.partitions.begin(),
                      prepared.partitions.end());
}

TupleDesc make_set_type(const Statement& statement) {
    Vector<AttributeDefinition> attributes;
    for (Field input : statement.inputs)
        attributes.push_back(
            {set_column_name(attributes.size()), input.type.type, input.type.typmod});
    return make_row_type(elements(attributes));
}

} // namespace

// A column that is read in vain costs next to nothing, unless it is computed or has to travel.
Prepared& PlanCache::get(const StatementKind& kind, PartitionList partitions, SetRelation& set) {
    if (searches_prepared_ <= max_exact_searches || is_write(kind.command) || kind.read.empty() ||
        !table_.can.execute_locally)
        return get_exactly(kind, partitions, set);

    StatementKind wider = kind;
    wider.read |= ever_read_ - table_.generated;
    return get_exactly(wider, partitions, set);
}

Prepared& PlanCache::get_exactly(const StatementKind& kind, PartitionList partitions,
                                 SetRelation& set) {
    Prepared* prepared = find(kind, partitions);
    if (prepared != nullptr && !is_current(*prepared))
        std::exchange(prepared, nullptr)->is_replaced = true;

    if (prepared == nullptr) {
        make_room();
        prepared = prepare(kind, set);
    } else if (prepared->set_type != nullptr) {
        set.describe(prepared->set_type);
    }

    if (!is_for(*prepared, partitions)) {
        Assert(prepared->users == 0);
        discard_plan(*prepared);
        prepared->partitions.assign(partitions.begin(), partitions.end());
    }
    auto position = std::find(recent_.begin(), recent_.end(), prepared);
    std::rotate(recent_.begin(), position, position + 1);
    prepared->last_use = ++uses_;
    return *prepared;
}

// Returns the statement for these partitions. If there is none, and no room for one more, it
// returns the least recently used one for other partitions, which then only needs a new plan.
Prepared* PlanCache::find(const StatementKind& kind, PartitionList partitions) {
    bool is_known = false;
    Prepared* spare = nullptr;
    for (Prepared* prepared : recent_) {
        if (prepared->is_replaced || prepared->statement.kind != kind)
            continue;
        if (is_for(*prepared, partitions))
            return prepared;
        is_known = true;
        if (prepared->users == 0)
            spare = prepared;
    }

    if (!is_known && !is_write(kind.command)) {
        searches_prepared_++;
        ever_read_ |= kind.read;
    }
    return spare != nullptr && !make_room_for_copy() ? spare : nullptr;
}

void PlanCache::note_execution(Prepared& prepared, size_t rows) {
    const CachedPlanSource* source = prepared.source();
    if (std::exchange(prepared.measured_generation, source->generation) != source->generation) {
        bytes_ -= prepared.bytes;
        prepared.bytes = MemoryContextMemAllocated(prepared.context, true) +
                         MemoryContextMemAllocated(source->context, true);
        if (source->gplan != nullptr)
            prepared.bytes += MemoryContextMemAllocated(source->gplan->context, true);
        bytes_ += prepared.bytes;
    }

    prepared.rows += rows;
    if (prepared.depends_on_costs && prepared.rows >= prepared.replan_at) {
        prepared.replan_at = prepared.rows * replan_growth;
        discard_plan(prepared);
    }
}

Prepared* PlanCache::prepare(const StatementKind& kind, SetRelation& set) {
    // Until the statement is complete, its memory goes with the caller's.
    MemoryContext caller = CurrentMemoryContext;
    MemoryContext context = make_small_context("article_upsert statement");
    Prepared* prepared = in_context(context, [&] {
        return make<Prepared>(Statement{&table_, keys_, kind}, context);
    });
    prepared->replan_at = first_replan_rows;

    AcceptInvalidationMessages(); // the schema may have been renamed
    const char* sql = write_sql(prepared->statement);
    if (kind.for_set && table_.can.read_tuplestores) {
        prepared->set_type =
            in_context(context, [&] { return make_set_type(prepared->statement); });
        set.describe(prepared->set_type);
    }

    SPIPrepareOptions options = {
        .parserSetup = set_up_parser,
        .parserSetupArg = &prepared->statement,
        .parseMode = RAW_PARSE_DEFAULT,
        .cursorOptions = table_.can.use_generic_plans ? CURSOR_OPT_GENERIC_PLAN : 0,
    };
    prepared->plan = SPI_prepare_extended(sql, &options);
    MemoryContextSwitchTo(caller);
    if (prepared->plan == nullptr)
        elog(ERROR, "SPI_prepare_extended failed: %s", SPI_result_code_string(SPI_result));
    // The lock on the table does not keep its schema from being renamed.
    if (!list_member_oid(prepared->source()->relationOids, table_.oid))
        report_renamed(table_);

    recent_.insert(recent_.begin(), prepared);
    SPI_keepplan(prepared->plan);
    MemoryContextSetParent(context, context_);
    return prepared;
}

// Returns whether a statement that the cache has for other partitions is worth a second entry.
// Copies leave a part of the cache free, so that they never push out the only statement of another
// kind.
bool PlanCache::make_room_for_copy() {
    if (recent_.size() < partitioned_statements - usual_statements &&
        bytes_ < partitioned_bytes - usual_bytes)
        return true;
    const Prepared& oldest = *recent_.back();
    if (oldest.users > 0 || uses_ - oldest.last_use < max_idle_uses)
        return false;
    free_at(recent_.size() - 1);
    return true;
}

void PlanCache::make_room() {
    size_t max_statements = table_.is_partitioned ? partitioned_statements : usual_statements;
    size_t max_bytes = table_.is_partitioned ? partitioned_bytes : usual_bytes;
    for (size_t position = recent_.size(); position-- > 0;) {
        const Prepared& prepared = *recent_[position];
        bool is_full = recent_.size() >= max_statements || bytes_ > max_bytes;
        if (prepared.users == 0 && (is_full || prepared.is_replaced))
            free_at(position);
    }
}

void PlanCache::free_at(size_t position) {
    Prepared* prepared = recent_[position];
    recent_.erase(recent_.nth(position));
    bytes_ -= prepared->bytes;
    SPI_freeplan(prepared->plan);
    MemoryContextDelete(prepared->context);
}

void PlanCache::free_all() {
    while (!recent_.empty())
        free_at(recent_.size() - 1);
}

} // namespace article_upsert
