#include "sync/plan.h"

#include "catalog/names.h"
#include "pg/errors.h"
#include "sync/delete_guard.h"
#include "write/failure.h"
#include "sync/displaced_rows.h"

namespace article_upsert {
namespace {

// Whether nobody needs to hear more of an input that just repeats its row.
bool may_drop_repeats(const SyncState& sync, const Report& report) {
    const Options& options = sync.options;
    return !report.shows({Action::unchanged}) && !sync.call.has_children() &&
           !(options.dry_run && !options.lookup.empty()) &&
           !(sync.call.scopes != nullptr && options.max_deletes.percent);
}

const Match* if_sole(const Match* matches) {
    return matches != nullptr && matches->next == nullptr ? matches : nullptr;
}

const char* cycle_hint(const SyncState& sync, const Key& index, const ColumnSet& written) {
    ColumnSet columns = (index.sources & written) - sync.table.referenced - sync.keys.scope_columns;
    if (columns.empty())
        return "Make the constraint DEFERRABLE.";
    const Column& column = sync.table.columns[columns.first()];
    bool is_text = TypeCategory(column.base.type) == TYPCATEGORY_STRING;
    return psprintf("Make the constraint DEFERRABLE, or give a value that one row may hold for a "
                    "moment, as in \"park\": {\"%s\": %s}.",
                    column.name.data(),
                    is_text           ? "\"~swap\""
                    : column.not_null ? "a spare value"
                                      : "null");
}

[[noreturn]] void report_cycle(SyncState& sync, size_t rows, int index, const SetMember& waiting) {
    const Decision& decision = waiting.decision;
    const Key& key = sync.key(index);
    Row parts = sync.make_parts();
    sync.entry_after(index, waiting.keyed().input, decision, parts);
    const char* value = search_label(sync.table, key, parts);
    const char* hint = cycle_hint(sync, key, decision.written);

    ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
            errmsg("rows of table \"%s\" cannot exchange their unique values", sync.table.name),
            errdetail("Each of %zu rows needs a value that another of them must give up first, "
                      "such as %s in index \"%s\".",
                      rows, value, key.name),
            errhint("%s", hint), error_table(sync.table),
            err_generic_string(PG_DIAG_CONSTRAINT_NAME, key.name));
}

} // namespace

SyncPlan::SyncPlan(SyncState& sync, Feed& feed, Report& report)
    : sync_(sync), feed_(feed), report_(report),
      stored_(sync, feed, GetTransactionSnapshot(), may_drop_repeats(sync, report)),
      difference_(compare(sync, feed, stored_,
                          [&](const Input& input, const Decision& decision) {
                              if (report.shows(decision))
                                  report.add(input.position, decision);
                          })),
      matching_(sync, feed, stored_, difference_),
      kinds_(make_array(input_count() + matching_.missing_rows().size(), Write::none)) {
    if (kinds_.empty())
        return;
    report.add_lines_for_deletes(static_cast<int32>(matching_.missing_rows().size()));
    DependencyFinder dependencies(sync);
    decide_all(dependencies);
    if (sync.call.scopes != nullptr)
        check_deletes_in_each_scope();
    else
        check_deletes(sync, {feed.size(), deletes_, matching_.rows_in_scope()});
    compare_children();
    if (deletes_ > 0 && unplaced_)
        report_unplaced(input_of(*unplaced_));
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

void SyncPlan::report_unplaced(const Input& input) {
    const ErrorData& fault = *input.fault;
    sync_.error_context.set(input.position);
    ereport(ERROR, errcode(fault.sqlerrcode), errmsg_internal("%s", fault.message),
            errdetail("%s%sKey (%s) cannot be read, and no other key finds a row. So the input "
                      "cannot be rejected: its row might be deleted.",
                      fault.detail != nullptr ? fault.detail : "",
                      fault.detail != nullptr ? " " : "",
                      key_label(sync_.table, sync_.key(input.unreadable_keys.first()))),
            error_table(sync_.table));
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
            if (!unplaced_ && matches == nullptr && !input.unreadable_keys.empty())
                unplaced_ = change;
            return true;
        }

        Decision decision = decide_change(change, input, matches);
        if (decision.write != Write::none && sync_.options.dry_run)
            add_computed_values(sync_.call, input.keyed.input, decision);
        if (decision.write == Write::none || sync_.options.dry_run)
            report_.add(line, decision);
        if (decision.write != Write::none)
            dependencies.note(change, input.keyed.input, decision);
        if (sync_.call.has_children() && needs_comparing(decision))
            parents_.push_back(change);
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
    Decision decision = decide(sync_.call, input.keyed, matches);
    for (const Displacement& displacement : matching_.displaced_by(change))
        check_displacement(sync_, displacement, input, decision,
                           stored_.row_at(difference_.rows[displacement.row]));
    return decision;
}

// Deletes come first and inserts last, which frees values early and makes large sets. Among
// themselves they go in the order of their keys, so that the order of the input leaves no trace.
void SyncPlan::put_in_order(DependencyFinder& dependencies) {
    matching_.release_matches();
    Schedule schedule(static_cast<int32>(kinds_.size()));
    dependencies.finish(schedule, [&](int32 taker, int32 giver) { check_hand_over(taker, giver); });

    auto add = [&](int32 change) {
        schedule.add(change, [&](const Cycle& cycle) { reject_cycle(cycle); });
    };
    for (int32 change = input_count(); change < std::ssize(kinds_); change++)
        if (kinds_[change] != Write::none)
            add(change);
    for (Write kind : {Write::update_row, Write::lock_row, Write::insert_row})
        for (int32 change : matching_.input_order())
            if (kinds_[change] == kind)
                add(change);
    writes_ = schedule.finish();
}

void SyncPlan::reject_cycle(const Cycle& cycle) {
    std::span<const int32> changes = cycle.changes;
    const ErrorData* error = nullptr;
    MemoryContext context = make_small_context("article_upsert cycle");
    in_context(context, [&] {
        if (changes.front() < input_count())
            sync_.error_context.set(input_of(changes.front()).position);
        error = catch_error(
            [&] { report_cycle(sync_, changes.size(), cycle.index, *load(cycle.waiting)); });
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
    for (const Displacement& displacement : matching_.displaced_by(change))
        error = blame_displaced_row(sync_, displacement,
                                    stored_.row_at(difference_.rows[displacement.row]), error);
    report_.add(input_of(change).position, Decision::rejection(error, row_of(change)));
}

SetMember* SyncPlan::load(int32 change, const Match* now) {
    auto* input = make<Input>(input_of(change));
    auto* member = make<SetMember>(input, now != nullptr ? make<Match>(*now) : row_of(change));
    member->decision = decide(sync_.call, input->keyed, member->matches);
    member->planned_row = member->decision.row;
    if (sync_.call.has_children() && change < input_count()) {
        input->keyed.input.lists = feed_.lists_of(input->position);
        if (kinds_[change] == Write::lock_row && member->decision.action == Action::unchanged)
            member->decision.write = Write::lock_row;
    }

    if (member->matches != nullptr) {
        input->keyed.search = address_of(member->matches->row);
        member->matches->keys = input->keyed.search.used;
    }
    return member;
}

void SyncPlan::for_each_kept_row(KeptRowHandler visit) {
    auto visit_pair = [&](const Input& input, const Decision& decision) {
        visit({input.position, decision.match, decision.row, input.keyed.input.given,
               input.keyed.search.used});
    };
    stored_.repeats().for_each(visit_pair);
    compare(sync_, feed_, stored_, visit_pair);

    std::span<bool> is_visited = make_array(difference_.rows.size(), false);
    sync_.for_each_number(input_count(), "checking", [&](int32 change) {
        Input input = input_of(change);
        const Match* stored = row_of(change);
        // Nobody knows which columns an input with a fault meant to give.
        KeptRow kept = {input.position,
                        stored,
                        {},
                        input.fault != nullptr ? &stored_.columns() : input.keyed.input.given,
                        input.keyed.search.used};

        if (kinds_[change] != Write::none && !report_.is_set_aside(input.position)) {
            Decision decision = decide(sync_.call, input.keyed, stored);
            if (stored == nullptr)
                add_computed_values(sync_.call, input.keyed.input, decision);
            kept.unwritten = nullptr;
            kept.row = decision.row;
            if (sync_.watch.other_writes.any() && generated_keys_.fill_in(input.position, kept.row))
                kept.keys = sync_.own_keys();
        } else if (stored != nullptr && !is_visited[matching_.row_of(change)]) {
            kept.row = stored->row;
        } else {
            return;
        }
        if (stored != nullptr)
            is_visited[matching_.row_of(change)] = true;
        visit(kept);
    });

    // A key of some input matches each of these rows, but that input was not written.
    sync_.for_each_number(difference_.rows.size(), "checking", [&](int32 row) {
        if (is_visited[row] || !matching_.is_spoken_for(row))
            return;
        Match stored = stored_.row_at(difference_.rows[row]);
        visit({0, &stored, stored.row, &feed_.given(), feed_.used_keys()});
    });
}

void SyncPlan::for_each_taken_value(int key, FunctionRef<void(int64, Row)> visit) {
    sync_.for_each_number(input_count(), "checking", [&](int32 change) {
        Input input = input_of(change);
        if (kinds_[change] == Write::none || report_.is_set_aside(input.position))
            return;
        Decision decision = decide(sync_.call, input.keyed, row_of(change));
        if (Row parts = sync_.make_parts();
            (decision.write == Write::insert_row ||
             decision.written.overlaps(sync_.key(key).reach)) &&
            sync_.entry_after(key, input.keyed.input, decision, parts))
            visit(input.position, parts);
    });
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
