#include "statements/plan_cache.h"

#include "pg/errors.h"
#include "pg/settings.h"
#include "statements/parser_hooks.h"
#include "statements/sql_text.h"

namespace article_upsert {
namespace {

// Rows with different fields need different statements, so there can be any number.
constexpr size_t max_statements = 128;
constexpr size_t max_bytes = size_t{8} * 1024 * 1024;

// On a tiny table every index looks as good as the right one. Planning again after geometrically
// growing numbers of rows corrects that without waiting for ANALYZE.
constexpr uint64 first_replan_rows = 1024;
constexpr uint64 replan_growth = 8;

CachedPlanSource* source_of(const Prepared& prepared) {
    return static_cast<CachedPlanSource*>(linitial(SPI_plan_get_plan_sources(prepared.plan)));
}

// False where the server would plan again by itself: from old names, and without our settings.
bool is_current(const Prepared& prepared) {
    CachedPlanSource* source = source_of(prepared);
    if (!source->is_valid)
        return false;
    if (source->dependsOnRLS &&
        (source->rewriteRoleId != GetUserId() || source->rewriteRowSecurity != row_security))
        return false;
    if (!has_current_search_path(source))
        return false;

    const CachedPlan* plan = source->gplan;
    return !prepared.statement.table->can.use_generic_plans ||
           (plan != nullptr && plan->is_valid && plan->generation == prepared.generation &&
            prepared.rows < prepared.replan_at);
}

// Every statement finds single rows by an index or a ctid, however small the table is today.
// The settings end with the planning, so that no trigger inherits them.
void make_generic_plan(Prepared& prepared) {
    auto make_plan = [&] {
        CachedPlan* plan = SPI_plan_get_cached_plan(prepared.plan);
        prepared.generation = plan->generation;
        prepared.bytes += MemoryContextMemAllocated(plan->context, true);
        ReleaseCachedPlan(plan, CurrentResourceOwner);
    };
    with_settings({{"enable_indexscan", "on"},
                   {"enable_tidscan", "on"},
                   {"enable_nestloop", "on"},
                   {"enable_seqscan", "off"},
                   {"enable_bitmapscan", "off"},
                   {"enable_hashjoin", "off"},
                   {"enable_mergejoin", "off"},
                   {"enable_memoize", "off"},
                   {"jit", "off"}},
                  make_plan);
}

TupleDesc make_set_type(const Statement& statement) {
    TupleDesc type = CreateTemplateTupleDesc(static_cast<int>(statement.inputs.size()));
    for (size_t i = 0; i < statement.inputs.size(); i++) {
        SqlType input = statement.inputs[i].type;
        TupleDescInitEntry(type, static_cast<AttrNumber>(i + 1), set_column_name(i), input.type,
                           input.typmod, 0);
    }
    return type;
}

} // namespace

Prepared& PlanCache::get(const StatementKind& kind, SetRelation& set) {
    auto found = std::find_if(recent_.begin(), recent_.end(), [&](const Prepared* prepared) {
        return prepared->statement.kind == kind && !prepared->is_replaced;
    });

    uint64 rows = 0;
    if (found != recent_.end()) {
        Prepared& prepared = **found;
        if (is_current(prepared)) {
            std::move_backward(recent_.begin(), found, found + 1);
            recent_.front() = &prepared;
            if (prepared.set_type != nullptr)
                set.describe(prepared.set_type);
            return prepared;
        }
        prepared.is_replaced = true;
        rows = prepared.rows;
    }

    make_room();
    Prepared& prepared = prepare(kind, set);
    prepared.rows = rows;
    prepared.replan_at = std::max(first_replan_rows, rows * replan_growth);
    // Planning runs immutable functions, which are users' code.
    if (table_.can.use_generic_plans)
        while_counted(prepared.users, [&] { make_generic_plan(prepared); });
    prepared.bytes += MemoryContextMemAllocated(source_of(prepared)->context, true) +
                      MemoryContextMemAllocated(prepared.context, true);
    bytes_ += prepared.bytes;
    return prepared;
}

Prepared& PlanCache::prepare(const StatementKind& kind, SetRelation& set) {
    // Until the statement is complete, its memory goes with the caller's.
    MemoryContext caller = CurrentMemoryContext;
    MemoryContext context = make_small_context("article_upsert statement");
    Prepared* prepared = in_context(context, [&] {
        return make<Prepared>(Statement{&table_, keys_, kind}, context);
    });

    AcceptInvalidationMessages(); // for the present name of the schema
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
    if (!list_member_oid(source_of(*prepared)->relationOids, table_.oid))
        report_renamed(table_);

    recent_.insert(recent_.begin(), prepared);
    SPI_keepplan(prepared->plan);
    MemoryContextSetParent(context, context_);
    return *prepared;
}

void PlanCache::make_room() {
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
