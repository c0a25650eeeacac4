// Watches the queries that a call's statements set off: in triggers, defaults, checks, policies and
// foreign keys. Nothing in the catalogs says what those do, so hooks note which tables they use.
//
// A batch learns here whether the order of its rows matters. Most such code is blind to the order:
// it stamps the row in hand, looks something up, or appends to a log. But a trigger that counts the
// target's rows would see a whole set at once, where single calls show it one row after another.
// The order matters if the queries use the target, or read a table that they also write.
//
// A sync learns here whether anything but its own statements has written to its table.
//
// A command or trigger that can reach a table without the executor is taken to have done its worst.
#pragma once

#include "call/call.h"

namespace article_upsert {

// What others than the call itself have written to its table, or to any in its partition tree.
struct OtherWrites {
    uint64 cascaded_deletes = 0; // these two count the rows that foreign keys have written
    uint64 cascaded_updates = 0;
    ColumnSet cascaded_columns = {}; // those that the updates have set
    bool by_users_code = false;
    bool users_code_may_have_deleted = false;
    // A cascade has written to a table of its children, or users' code may have deleted there.
    bool may_have_taken_children = false;

    bool by_foreign_keys() const { return cascaded_deletes + cascaded_updates > 0; }
    bool any() const { return by_foreign_keys() || by_users_code; }
};

class QueryWatch {
public:
    explicit QueryWatch(const Call& call);

    // Watches all that body runs. Watches nest, as a trigger may start a batch of its own.
    void during(FunctionRef<void()> body);

    // Runs body, and calls stop as soon as a foreign key has deleted from the table.
    void stopping_cascades(FunctionRef<void()> stop, FunctionRef<void()> body);

    // Once true it stays so, even if the queries that showed it are rolled back.
    bool order_matters() const { return order_matters_; }

    // This is for code that runs ahead of its row's turn, and so must not write. Returns whether it
    // has kept to that since there were so many writes. If not, the order matters.
    bool require_no_writes_since(uint64 write_count);
    uint64 write_count() const { return write_count_; }

    // Counts all queries but those of the call itself and of foreign keys.
    uint64 user_query_count() const { return user_query_count_; }

    // The watch does not notice a rollback, so whoever makes one sets this back.
    OtherWrites other_writes;

    // Must be called once, when the library is loaded.
    static void install_hooks();

private:
    struct TableUse {
        Oid relation;
        Oid root; // of its partition tree
        bool is_read;
        bool is_written;
    };

    template <typename Note>
    static void tell_all(Note note);

    bool is_part_of_remote_statement() const;
    void note_start(const QueryDesc& query, int flags);
    void note_entry(const PlannedStmt& plan, Oid relation, AclMode privileges, bool by_foreign_key);
    void note_use(Oid relation, bool reads, bool writes, bool by_foreign_key);
    std::optional<RelatedTable::Use> own_use_of(Oid root) const;
    void note_finished_write(const QueryDesc& query);
    const Call* owner_of(const QueryDesc& query) const;
    void note_cascade(const QueryDesc& query);
    void note_unwatched_code();

    const Call& call_;
    Oid target_root_;
    QueryWatch* outer_ = nullptr;
    const FunctionRef<void()>* stop_cascade_ = nullptr;
    Vector<TableUse> uses_;
    uint64 user_query_count_ = 0;
    uint64 write_count_ = 0;
    bool foreign_key_used_target_ = false; // or wrote to a table of its children
    bool foreign_key_read_family_ = false; // the target or such a table, in a call with children
    bool wrote_elsewhere_ = false;         // some query wrote to a table that is none of those
    bool cascaded_elsewhere_ = false;      // and a foreign key did
    bool order_matters_;
};

} // namespace article_upsert
