// A row that the sync has not written is as it was if its version is still there. The other kept
// rows are "awaited", and are looked for by their keys among the versions that are left.
#include "sync/result_check.h"

#include "catalog/names.h"
#include "sync/key_sort.h"
#include "sync/record.h"
#include "write/failure.h"
#include "write/row_statements.h"

namespace article_upsert {
namespace {

// A kept row that is not as it should be.
struct Flaw {
    int64 position;
    const char* key;     // as search_label writes it
    int column;          // has been changed; no_column if the row was not found at all
    bool by_foreign_key; // says which error it is, unless another transaction is the cause
};

class ResultCheck {
public:
    ResultCheck(SyncState& sync, Feed& feed, SyncPlan& plan, Snapshot snapshot)
        : sync_(sync), plan_(plan), now_(sync, feed, snapshot) {}

    // The flaw is in the current memory context.
    std::optional<Flaw> find_flaw() {
        list_versions();
        plan_.for_each_kept_row([&](const KeptRow& kept) { note(kept); });
        if (!offsets_.empty())
            look_for_awaited();

        std::optional<Flaw> flaw;
        MemoryContext caller = CurrentMemoryContext;
        sync_.for_each_number(offsets_.size(), "checking", [&](int32 number) {
            std::optional<Flaw> found = flaw_of(number);
            if (found && (!flaw || found->position < flaw->position)) {
                flaw = found;
                flaw->key = MemoryContextStrdup(caller, found->key);
            }
        });
        awaited_.close();
        now_.close();
        return flaw;
    }

private:
    struct Version {
        RowVersion version;
        Buckets::Location location : 63;
        bool is_kept : 1;
    };

    struct AwaitedHeader {
        int64 position;
        KeySet keys;
    };

    static bool is_before(const Version& a, const Version& b) {
        return std::pair(a.version.ctid_number(), a.version.tableoid) <
               std::pair(b.version.ctid_number(), b.version.tableoid);
    }

    void list_versions() {
        for (int bucket = 0; bucket < now_.buckets().count(); bucket++) {
            Spool::ByteOffset offset = 0;
            sync_.repeat([&] {
                std::span<Spool::Record> records = now_.buckets()[bucket].read_next(offset);
                for (const Spool::Record& record : records)
                    versions_.push_back({RecordReader(record.bytes).get<RowHeader>().version,
                                         Buckets::location_of(bucket, record), false});
                return !records.empty();
            });
        }
        std::sort(versions_.begin(), versions_.end(), [](const Version& a, const Version& b) {
            CHECK_FOR_INTERRUPTS();
            return is_before(a, b);
        });
    }

    void note(const KeptRow& kept) {
        if (kept.unwritten != nullptr) {
            Version wanted = {kept.unwritten->version, 0, false};
            Version* found =
                std::lower_bound(versions_.begin(), versions_.end(), wanted, is_before);
            if (found != versions_.end() && found->version == wanted.version) {
                found->is_kept = true;
                return;
            }
        }
        // An input may have no key, or may itself take its row out of a partial index.
        if (key_of(kept.keys, kept.row, sync_.make_parts()) == no_key)
            return;
        awaited_keys_ |= kept.keys;
        writer_.begin();
        writer_.put(AwaitedHeader{kept.position, kept.keys});
        writer_.put_row(sync_.table, kept.row, *kept.given & now_.columns());
        writer_.put_row(sync_.table, kept.row, sync_.request.identifying);
        offsets_.push_back(awaited_.append(writer_.record()));
    }

    struct Awaited {
        AwaitedHeader header;
        ColumnSet given;
        Row given_values;
        Row key_values;
    };

    Awaited read_awaited(int32 number) {
        RecordReader reader(awaited_.read(offsets_[number]));
        Awaited awaited = {reader.get<AwaitedHeader>(), {}, {}, {}};
        awaited.given_values = reader.get_row(sync_.table, &awaited.given);
        awaited.key_values = reader.get_row(sync_.table);
        return awaited;
    }

    // In the sort, a version has a negative tag. Rows that share a key value need a version each.
    void look_for_awaited() {
        found_ = make_array(offsets_.size(), no_row);
        for (int key : awaited_keys_) {
            KeySort sort(sync_.key(key), 1);
            auto add = [&](Row row, int32 tag) {
                if (Row parts = sync_.make_parts(); sync_.entry_of(key, row, parts))
                    sort.add(parts, tag);
            };
            sync_.for_each_number(offsets_.size(), "checking", [&](int32 number) {
                if (found_[number] != no_row)
                    return;
                if (Awaited awaited = read_awaited(number); awaited.header.keys.has(key))
                    add(awaited.key_values, number);
            });
            sync_.for_each_number(versions_.size(), "checking", [&](int32 number) {
                if (!versions_[number].is_kept)
                    add(now_.row_at(versions_[number].location).row, -1 - number);
            });

            sort.for_each_group([&](Row /*unused*/, std::span<const int32> tags) {
                size_t versions = std::lower_bound(tags.begin(), tags.end(), 0) - tags.begin();
                for (size_t i = 0; i < std::min(versions, tags.size() - versions); i++) {
                    found_[tags[versions + i]] = -1 - tags[i];
                    versions_[-1 - tags[i]].is_kept = true;
                }
            });
        }
    }

    std::optional<Flaw> flaw_of(int32 number) {
        const OtherWrites& others = sync_.watch.other_writes;
        Awaited awaited = read_awaited(number);
        ColumnSet guarded = awaited.given & others.cascaded_columns;

        if (found_[number] == no_row) {
            bool by_foreign_key =
                others.cascaded_deletes > 0 ||
                guarded.overlaps(sync_.request.identifying | sync_.keys.scope_columns);
            if (has_deleted_nothing() && guarded.empty())
                return std::nullopt;
            return Flaw{awaited.header.position, label_of(awaited), no_column, by_foreign_key};
        }

        Match row = now_.row_at(versions_[found_[number]].location);
        // The plan could not see another transaction's change, and so has not corrected it.
        if (IsolationUsesXactSnapshot() && sync_.table.can.share_snapshots &&
            plan_.stored().may_be_newer(row.version))
            guarded = awaited.given;
        for (int column : guarded)
            if (!sync_.table.columns[column].storage.same_image(awaited.given_values[column],
                                                                row.row[column]))
                return Flaw{awaited.header.position, label_of(awaited), column, true};
        return std::nullopt;
    }

    // If nothing can have been deleted, a row that its key does not find has only had that changed.
    bool has_deleted_nothing() const {
        const OtherWrites& others = sync_.watch.other_writes;
        return (others.any() || sync_.table.rewrites_rows) && !plan_.deletes_rows() &&
               others.cascaded_deletes == 0 && !others.users_code_may_have_deleted;
    }

    // Returns the first of the keys that can find the row, whose values it puts among the parts.
    int key_of(const KeySet& keys, Row row, Row parts) {
        for (int key : keys)
            if (sync_.entry_of(key, row, parts))
                return key;
        return no_key;
    }

    const char* label_of(const Awaited& awaited) {
        Row parts = sync_.make_parts();
        int key = key_of(awaited.header.keys, awaited.key_values, parts);
        return search_label(sync_.table, sync_.key(key), parts);
    }

    SyncState& sync_;
    SyncPlan& plan_;
    StoredRows now_;
    GrowingArray<Version> versions_; // of the rows that are there now, in the order of is_before

    KeySet awaited_keys_;
    RecordWriter writer_;
    Spool awaited_;
    GrowingArray<Spool::ByteOffset> offsets_; // by awaited row
    std::span<int32> found_;                  // by awaited row, the number of its version
};

// At REPEATABLE READ the plan was made from a snapshot that may be older than the sync's turn.
bool may_have_missed_commits(const SyncState& sync, const SyncPlan& plan) {
    if (!IsolationUsesXactSnapshot() || !sync.table.can.share_snapshots)
        return false;
    const SnapshotData& planned = *plan.stored().snapshot();
    const SnapshotData& latest = *GetLatestSnapshot();
    return latest.xmax != planned.xmax || latest.xcnt != planned.xcnt;
}

// An inner call that only compares may do so for one that writes.
bool is_saving_children(const Call& call) {
    const Call* outermost = &call;
    while (outermost->outer != nullptr)
        outermost = outermost->outer;
    return call.scopes != nullptr && !outermost->options.dry_run;
}

[[noreturn]] void report_flaw(SyncState& sync, const Flaw& flaw) {
    sync.error_context.set(flaw.position);
    if (!flaw.by_foreign_key)
        report_unfound_row(sync.table, flaw.key);
    report_changed_by_foreign_key(
        sync.table, flaw.column != no_column
                        ? psprintf("It would change column \"%s\" of the row with key %s.",
                                   sync.table.column_name(flaw.column), flaw.key)
                        : psprintf("Key %s would no longer find its row.", flaw.key));
}

} // namespace

bool check_result(SyncState& sync, Feed& feed, SyncPlan& plan, bool may_have_changed_key) {
    OtherWrites& others = sync.watch.other_writes;
    // The lists that were equal before the writes may not be so now.
    if (others.may_have_taken_children && plan.has_left_lists_alone()) {
        sync.syncs_every_list = true;
        return false;
    }

    if (sync.table.has_unwatched_writers && !plan.writes().empty()) {
        others.by_users_code = true;
        others.cascaded_columns |= sync.table.referring;
        others.users_code_may_have_deleted = true;
    }
    if (!others.any() && !may_have_changed_key &&
        (plan.writes().empty() || !may_have_missed_commits(sync, plan)))
        return true;

    // Only the latest snapshot shows what we did to a row that another transaction had just
    // updated.
    std::optional<Flaw> flaw = ResultCheck(sync, feed, plan, GetLatestSnapshot()).find_flaw();
    if (!flaw)
        return true;

    // The plan's snapshot shows only our own writes, and so whether the flaw is our doing.
    if (sync.table.can.share_snapshots)
        flaw = ResultCheck(sync, feed, plan, plan.stored().snapshot()).find_flaw();
    if (flaw)
        report_flaw(sync, *flaw);
    if (IsolationUsesXactSnapshot())
        report_concurrent_update();
    return false;
}

void require_current_children(SyncState& sync, Feed& feed, const SyncPlan& plan) {
    if (!is_saving_children(sync.call) || !may_have_missed_commits(sync, plan))
        return;
    StoredRows latest(sync, feed, GetLatestSnapshot());
    bool has_changed = latest.count() != plan.stored().count();
    for (int bucket = 0; bucket < latest.buckets().count(); bucket++)
        sync.for_each_record(latest.buckets()[bucket], [&](std::span<char> record) {
            has_changed |=
                plan.stored().may_be_newer(RecordReader(record).get<RowHeader>().version);
        });
    if (has_changed)
        report_concurrent_update();
    latest.close();
}

void report_unfound_row(const Table& table, const char* key) {
    ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
            errmsg("a trigger deleted a row of table \"%s\" or changed its key", table.name),
            errdetail("Key %s would not find its row after the sync.", key),
            errhint("Send the keys as the trigger stores them, and no row that it deletes."),
            error_table(table));
}

void report_changed_by_foreign_key(const Table& table, const char* detail) {
    ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
            errmsg("foreign key would change rows of table \"%s\" against the input", table.name),
            detail != nullptr ? errdetail_internal("%s", detail) : 0,
            errhint("Keep the row in the input, or give the rows that refer to it another parent."),
            error_table(table));
}

} // namespace article_upsert
