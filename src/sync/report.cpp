#include "sync/report.h"

namespace article_upsert {

Report::Report(SyncState& sync, Feed& feed, ResultPacker pack)
    : sync_(sync), feed_(feed), pack_(pack) {
    sync.tally.restart(feed.fault_count());
    offsets_.resize(feed.size(), no_result);
}

void Report::add_lines_for_deletes(int32 count) {
    offsets_.resize(offsets_.size() + count, no_result);
}

void Report::add(int64 line, const Decision& decision) {
    sync_.tally.count(line <= feed_.size() ? line : 0, decision);
    store(line, decision);
}

void Report::add_fault(const Input& input, const Match* match) {
    store(input.position, Decision::rejection(input.fault, match));
}

void Report::store(int64 line, const Decision& decision) {
    offsets_[line - 1] = no_result;
    if (line <= feed_.size())
        is_set_aside_[line - 1] = decision.action == Action::rejected ||
                                  decision.action == Action::skipped ||
                                  decision.action == Action::stale;
    if (!shows(decision))
        return;

    int64 position = line <= feed_.size() ? line : 0;
    std::optional<RawRow> input;
    if (decision.action == Action::rejected && position != 0)
        input = feed_.raw_row(position);

    // Packing fetches toasted values, which must not pile up.
    in_context(packing_, [&] {
        HeapTuple result = pack_(position, decision, input ? &*input : nullptr);
        offsets_[line - 1] =
            results_.append({reinterpret_cast<const char*>(result->t_data), result->t_len});
    });
    MemoryContextReset(packing_);
}

void Report::emit(ResultEmitter emit) {
    sync_.tally.warn_of_rejects();
    for (Spool::ByteOffset offset : offsets_) {
        if (offset == no_result)
            continue;
        CHECK_FOR_INTERRUPTS();
        std::span<char> bytes = in_context(packing_, [&] { return results_.read(offset); });
        HeapTupleData result = {};
        result.t_data = reinterpret_cast<HeapTupleHeader>(bytes.data());
        result.t_len = static_cast<uint32>(bytes.size());
        emit(&result);
        MemoryContextReset(packing_);
    }
}

} // namespace article_upsert
