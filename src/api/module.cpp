// The server runs this when it loads the library.
#include "api/planner_support.h"
#include "api/target_types.h"
#include "call/query_watch.h"
#include "call/request_cache.h"
#include "call/settings.h"
#include "statements/planner_hooks.h"

namespace settings = article_upsert::settings;

extern "C" {

PG_MODULE_MAGIC;

// NOLINTNEXTLINE(bugprone-reserved-identifier): the server chose the name
PGDLLEXPORT void _PG_init() {
    static constexpr config_enum_entry locking_modes[] = {
        {"row", settings::row, false},
        {"table", settings::table, false},
        {"table_nowait", settings::table_nowait, false},
        {nullptr, 0, false},
    };

    DefineCustomEnumVariable(
        "article_upsert.locking", "Sets whether an upsert locks its row or the whole table.",
        "The table modes take SHARE ROW EXCLUSIVE, and so allow keys without a unique index.",
        &settings::locking, settings::locking, locking_modes, PGC_USERSET, 0, nullptr, nullptr,
        nullptr);
    DefineCustomIntVariable(
        "article_upsert.progress_interval", "Sets the time between a batch's progress notices.",
        "0 turns them off.", &settings::progress_interval, settings::progress_interval, 0,
        PG_INT32_MAX, PGC_USERSET, GUC_UNIT_MS, nullptr, nullptr, nullptr);
    article_upsert::reserve_setting_prefix("article_upsert");

    article_upsert::watch_catalogs();
    article_upsert::watch_target_types();
    article_upsert::install_planner_hooks();
    article_upsert::install_support_hook();
    article_upsert::QueryWatch::install_hooks();
}
}
