// Finds out whether the order of a batch's rows matters to the code that they set off.
//
// Most triggers, defaults, checks and policies are blind to the order: they stamp the row in hand,
// look something up, or append to a log. But a trigger that counts the target's rows would see a
// whole set at once, where single calls show it one row after another. Nothing in the catalogs
// tells the two apart, so an executor hook watches which tables their queries use. The order
// matters if they use the target, or read a table that they also write.
#pragma once

#include "pg/function_ref.h"
#include "pg/memory.h"

namespace article_upsert {

class QueryWatch {
public:
    explicit QueryWatch(Oid target);

    // Watches all that body runs. Watches nest, as a trigger may start a batch of its own.
    void during(FunctionRef<void()> body);

    // Once true it stays so, even if the queries that showed it are rolled back.
    bool order_matters() const { return order_matters_; }

    // For code that is run ahead of its row's turn, and so must not write. Returns whether it has
    // kept to that since there were so many writes. If not, the order matters.
    bool require_no_writes_since(uint64 write_count);
    uint64 write_count() const { return write_count_; }

    // Of all queries but those of the engine and of foreign keys.
    uint64 user_query_count() const { return user_query_count_; }

    // The rows of the target that foreign keys have written, rolled back or not.
    struct Cascades {
        uint64 updated = 0;
        uint64 deleted = 0;
    };
    Cascades cascades() const { return cascades_; }

    // To be called once, when the library is loaded.
    static void install_hooks();

    // To be called by every call, whose statements would pass for those of an outer one.
    static void note_call(Oid table);

private:
    struct TableUse {
        Oid relation;
        Oid root; // of its partition tree
        bool is_read;
        bool is_written;
    };

    static void on_executor_start(QueryDesc* query, int flags);
    static void on_executor_end(QueryDesc* query);
    void note_query(const PlannedStmt& plan);
    void note_use(Oid relation, bool reads, bool writes, bool is_foreign_key_query);

    Oid target_root_;
    QueryWatch* outer_ = nullptr;
    Vector<TableUse> uses_;
    uint64 user_query_count_ = 0;
    uint64 write_count_ = 0;
    Cascades cascades_;
    bool foreign_key_used_target_ = false;
    bool wrote_elsewhere_ = false;
    bool order_matters_ = false;
};

} // namespace article_upsert
