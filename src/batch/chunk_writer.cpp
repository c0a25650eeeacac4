#include "batch/chunk_writer.h"

#include "batch/set_upsert.h"
#include "row/single_row.h"
#include "pg/errors.h"

namespace article_upsert {
namespace {

constexpr int max_set_attempts = 8;
constexpr size_t max_patience = 1024;

// Whether one row of the set may be behind the error, so that fewer rows would show which.
bool is_worth_narrowing(const Call& call, const ErrorData& error) {
    switch (ERRCODE_TO_CATEGORY(error.sqlerrcode)) {
    case ERRCODE_TRANSACTION_ROLLBACK:
        return error.sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE && rows_can_move(call);
    case ERRCODE_PROGRAM_LIMIT_EXCEEDED:
        return error.sqlerrcode != ERRCODE_STATEMENT_TOO_COMPLEX;
    case ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION:
        return true;
    default:
        return is_row_fault(error);
    }
}

} // namespace

void ChunkWriter::write(std::span<const BatchRow> rows) {
    bool is_order_sensitive = call_.table.is_order_sensitive ||
                              (call_.has_row_security && call_.table.has_order_sensitive_policy);
    while (!rows.empty()) {
        CHECK_FOR_INTERRUPTS();
        bool goes_alone = is_order_sensitive || rows_alone_ > 0 || rows.size() == 1;
        rows = rows.subspan(in_context(scratch_, [&] {
            return goes_alone ? write_alone(rows.front())
                              : write_together(rows.first(std::min(window_, rows.size())));
        }));
        MemoryContextReset(scratch_);
        tally_.report_progress_if_due();
    }
}

size_t ChunkWriter::write_alone(const BatchRow& row) {
    Outcome outcome = {Action::rejected, {}, row.fault};
    auto upsert = [&] {
        outcome = upsert_one(call_, row.keyed);
        return true;
    };

    blame_ = row.position;
    call_.likely_place = likely_place(row.keyed.search);
    call_.conflict = nullptr;
    if (row.fault == nullptr && !tally_.allows_reject())
        upsert();
    else if (row.fault == nullptr)
        if (ErrorData* fault = try_in_subtransaction(upsert, &is_row_fault))
            outcome = {Action::rejected, {}, fault, call_.conflict};
    call_.likely_place = nullptr;
    blame_ = 0;

    tally_.add(row.position, outcome);
    if (rows_alone_ > 0)
        rows_alone_--;
    return 1;
}

std::optional<RowVersion>* ChunkWriter::likely_place(const SearchKeys& search) {
    if (search.used.empty() || !call_.table.can.address_by_ctid)
        return nullptr;
    uint64 hash = functions_.hash(search, search.used.first());
    RecentRow& recent = recent_[hash % recent_rows];
    if (recent.key_hash != hash)
        recent = {hash, std::nullopt};
    return &recent.place;
}

size_t ChunkWriter::write_together(std::span<const BatchRow> rows) {
    SetHistory history = {.expects_few_writes = had_few_writes_};
    std::span<const Step> steps;

    for (int attempt = 0; steps.empty() && attempt < max_set_attempts; attempt++) {
        MemoryContextReset(scratch_);
        ErrorData* error = try_in_subtransaction(
            [&] {
                steps = upsert_set(call_, functions_, rows, history, blame_);
                return !steps.empty();
            },
            [&](const ErrorData& raised) { return is_worth_narrowing(call_, raised); });
        blame_ = 0;

        if (error != nullptr && error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION && call_.can_race)
            history.collided = true;
        else if (error != nullptr || history.collided)
            break;
    }

    size_t kept = 0;
    for (const Step& step : steps) {
        tally_.add(step.row->position, step.outcome);
        kept += step.outcome.action == Action::unchanged || step.outcome.action == Action::stale;
    }
    had_few_writes_ = kept > steps.size() / 2;
    adapt(rows.size(), steps.size());
    return steps.size();
}

// The window stays within a constant factor of what was last settled, and so does wasted work.
void ChunkWriter::adapt(size_t tried, size_t settled) {
    if (settled == tried) {
        window_ = std::max(window_, 2 * tried);
        patience_ = min_window;
        return;
    }

    window_ = std::max(min_window, settled > 0 ? 2 * settled : tried / 4);
    if (settled < min_window / 2 && tried <= min_window) {
        rows_alone_ = patience_;
        patience_ = std::min(2 * patience_, max_patience);
    }
}

} // namespace article_upsert
