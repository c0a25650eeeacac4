#include "sync/sync_state.h"

namespace article_upsert {
namespace {

constexpr size_t max_block_rows = 256;
constexpr size_t max_block_bytes = size_t{4} * 1024 * 1024;

bool has_room(MemoryContext block) {
    return MemoryContextMemAllocated(block, false) <= max_block_bytes;
}

} // namespace

SyncState::SyncState(Call& call) : BulkCall(call) {
    for (int column : park.columns) {
        const char* name = table.column_name(column);
        if (table.referenced.has(column))
            ereport(
                ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("cannot park a value in column \"%s\", as a foreign key refers to it", name),
                errdetail("The rows that refer to it would be left behind, or follow."));
        if (table.generated.has(column) || keys.scope_columns.has(column))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("cannot park a value in column \"%s\", as it is %s", name,
                           table.generated.has(column) ? "generated" : "in \"scope\""),
                    errhint("Name another column that the unique index depends on."));
    }
}

void SyncState::repeat(FunctionRef<bool()> visit) {
    MemoryContext scratch = make_context("article_upsert row in hand");
    while (in_context(scratch, visit)) {
        CHECK_FOR_INTERRUPTS();
        MemoryContextReset(scratch);
    }
    MemoryContextDelete(scratch);
}

void SyncState::for_each_record(Spool& spool, FunctionRef<void(std::span<char>)> visit) {
    Spool::ByteOffset offset = 0;
    repeat([&] {
        std::span<Spool::Record> records = spool.read_next(offset);
        for (const Spool::Record& record : records)
            visit(record.bytes);
        return !records.empty();
    });
}

void SyncState::for_each_number(int32 count, const char* stage, FunctionRef<void(int32)> visit) {
    int32 number = 0;
    if (count > 0)
        repeat([&] {
            visit(number);
            tally.report_stage(++number, stage);
            return number < count;
        });
}

void SyncState::repeat_catching_errors(FunctionRef<bool()> visit,
                                       FunctionRef<void(ErrorData*)> on_error,
                                       FunctionRef<void()> flush) {
    bool has_more = true;
    repeat([&] {
        MemoryContext block = CurrentMemoryContext;
        visit_catching_errors(
            watch, max_block_rows,
            [&](size_t /*unused*/) { return has_room(block) && (has_more = visit()); },
            [&](size_t /*unused*/, ErrorData* error) { on_error(error); });
        error_context.clear();
        flush();
        return has_more;
    });
}

void SyncState::check_count(int64 count, const char* what) const {
    if (count > max_sync_rows)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("cannot sync table \"%s\" with more than %d %s", table.name, max_sync_rows,
                       what),
                errhint("Sync it in parts, with option \"scope\"."));
}

} // namespace article_upsert
