#include "sync/plan.h"

#include "catalog/names.h"
#include "pg/errors.h"
#include "sync/delete_guard.h"
#include "write/failure.h"

namespace article_upsert {
namespace {

// The row as far as it can be known without a write: no trigger runs and no id is drawn.
void add_computed_values(Call& call, const InputRow& input, Decision& decision) {
    const Table& table = call.table;
    if (decision.write == Write::delete_row)
        return;

    decision.row = copy_row(decision.row);
    ColumnSet unknown;
    if (decision.write == Write::insert_row) {
        unknown = table.with_volatile_default - decision.written;
        for (int column : table.with_default - decision.written - unknown)
            decision.row[column] = value_on_insert(call.request, call.evaluator, input, column);
    }
    for (int column : table.generated)
        if (!table.sources_of(ColumnSet::of(column)).overlaps(unknown))
            decision.row[column] =
                call.evaluator.evaluate(table.columns[column].default_value, decision.row);
}

const Match* if_sole(const Match* matches) {
    return matches != nullptr && matches->next == nullptr ? matches : nullptr;
}

[[noreturn]] void report_cycle(const Table& table, size_t rows) {
    ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
            errmsg("rows of table \"%s\" cannot exchange their unique values", table.name),
            errdetail("Each of %zu rows needs a value that another of them must give up first. "
                      "That takes a deferrable constraint, or option \"park\".",
                      rows),
            errhint("Make the constraint DEFERRABLE, or give a value that one row may hold for a "
                    "moment, as in \"park\": {\"slug\": \"~swap\"}."),
            error_table(table));
}

} // namespace

SyncPlan::SyncPlan(SyncState& sync, Feed& feed, Report& report)
    : sync_(sync), feed_(feed), report_(report), stored_(sync, feed),
      difference_(compare(sync, feed, stored_, report)),
      matching_(sync, feed, stored_, difference_),
      kinds_(make_array(input_count() + matching_.missing_rows().size(), Write::none)) {
    if (kinds_.empty())
        return;
    report.add_lines_for_deletes(static_cast<int32>(matching_.missing_rows().size()));
    DependencyFinder dependencies(sync);
    decide_all(dependencies);
    check_deletes(sync, {feed.size(), deletes_, matching_.rows_in_scope()});
    put_in_order(dependencies);
}

// A missing row is deleted as by an input that gives nothing.
Input SyncPlan::input_of(int32 change) {
    if (change < input_count())
        return feed_.input_at(difference_.inputs[change]);
    InputRow nothing = {make_null_row(sync_.table.width()), make<ColumnSet>(), true};
    return {feed_.size() + change - input_count() + 1, {nothing, {.parts = {}}}, nullptr};
}

Match* SyncPlan::row_of(int32 change) {
    int32 row = change < input_count() ? matching_.row_of(change)
                                       : matching_.missing_rows()[change - input_count()];
    return row != no_row ? make<Match>(stored_.row_at(difference_.rows[row])) : nullptr;
}

void SyncPlan::decide_all(DependencyFinder& dependencies) {
    int32 next = 0;
    int64 line = 0;
    const Match* matches = nullptr;

    auto decide_next = [&] {
        if (next == std::ssize(kinds_))
            return false;
        int32 change = next++;
        Input input = input_of(change);
        line = input.position;
        matches = change < input_count() ? matching_.matches_of(change) : row_of(change);
        if (input.fault != nullptr) {
            report_.add_fault(input, if_sole(matches));
            return true;
        }

        Decision decision = decide_change(change, input, matches);
        if (decision.write != Write::none && sync_.options.dry_run)
            add_computed_values(sync_.call, input.keyed.input, decision);
        if (decision.write == Write::none || sync_.options.dry_run)
            report_.add(line, decision);
        if (decision.write != Write::none)
            dependencies.note(change, input.keyed.input, decision);
        kinds_[change] = decision.write;
        deletes_ += decision.action == Action::deleted;
        return true;
    };
    auto reject = [&](ErrorData* error) {
        if (!can_reject(classify_failure(sync_.call, *error)))
            ReThrowError(error);
        bool is_conflict = error->sqlerrcode == errcode_key_conflict;
        report_.add(line, Decision::rejection(error, is_conflict ? matches : if_sole(matches)));
    };
    sync_.repeat_catching_errors(decide_next, reject, [&] {
        dependencies.flush();
        sync_.tally.report_stage(next, "deciding");
    });
}

Decision SyncPlan::decide_change(int32 change, const Input& input, const Match* matches) {
    sync_.error_context.set(change < input_count() ? input.position : 0);
    if (change < input_count()) {
        if (matching_.is_superseded(change))
            return {Action::skipped};
        matching_.refuse_duplicate(change, input.keyed.search);
    }
    return decide(sync_.call, input.keyed, matches);
}

// Deletes come first and inserts last, which frees values early and makes large sets. Among
// themselves they go in the order of their keys, so that the order of the input leaves no trace.
void SyncPlan::put_in_order(DependencyFinder& dependencies) {
    matching_.release_matches();
    Schedule schedule(static_cast<int32>(kinds_.size()));
    dependencies.finish(schedule);

    auto add = [&](int32 change) {
        schedule.add(change, [&](std::span<const int32> cycle) { reject_cycle(cycle); });
    };
    for (int32 change = input_count(); change < std::ssize(kinds_); change++)
        if (kinds_[change] != Write::none)
            add(change);
    for (Write kind : {Write::update_row, Write::insert_row})
        for (int32 change : matching_.input_order())
            if (kinds_[change] == kind)
                add(change);
    writes_ = schedule.finish();
}

void SyncPlan::reject_cycle(std::span<const int32> changes) {
    const ErrorData* error = nullptr;
    MemoryContext context = make_small_context("article_upsert cycle");
    in_context(context, [&] {
        if (changes.front() < input_count())
            sync_.error_context.set(input_of(changes.front()).position);
        error = catch_error([&] { report_cycle(sync_.table, changes.size()); });
        sync_.error_context.clear();
    });
    sync_.for_each_number(static_cast<int32>(changes.size()), "rejecting a cycle",
                          [&](int32 i) { reject(changes[i], error); });
    MemoryContextDelete(context);
}

bool SyncPlan::gives_references() const {
    const Vector<SelfReference>& references = sync_.table.self_references;
    return std::any_of(references.begin(), references.end(), [&](const SelfReference& reference) {
        // What a faulty input gave is not known, and its row must stay as it is.
        return feed_.fault_count() > 0 ||
               feed_.given().overlaps(reference.referring.sources - sync_.keys.scope_columns);
    });
}

void SyncPlan::reject(int32 change, const ErrorData* error) {
    report_.add(input_of(change).position, Decision::rejection(error, row_of(change)));
}

SetMember* SyncPlan::load(int32 change, const Match* now) {
    auto* input = make<Input>(input_of(change));
    auto* member = make<SetMember>(input, now != nullptr ? make<Match>(*now) : row_of(change));
    member->decision = decide(sync_.call, input->keyed, member->matches);

    if (member->matches != nullptr) {
        input->keyed.search = address_of(member->matches->row);
        member->matches->keys = input->keyed.search.used;
    }
    return member;
}

SearchKeys SyncPlan::address_of(Row row) {
    SearchKeys address = {.parts = sync_.make_parts()};
    for (int key : sync_.keys.unique) {
        if (sync_.key(key).finds_one_row && sync_.entry_of(key, row, address.parts)) {
            address.used.add(key);
            return address;
        }
    }
    if (!sync_.table.can.address_by_ctid)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot sync a row of table \"%s\" that no unique index holds",
                       sync_.table.name),
                errhint("Give the table a primary key."));
    return address;
}

} // namespace article_upsert
