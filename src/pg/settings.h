#pragma once

#include "pg/function_ref.h"

namespace article_upsert {

struct Setting {
    const char* name;
    const char* value;
};

// Runs body as a function with SET clauses would be run.
inline void with_settings(std::initializer_list<Setting> settings, FunctionRef<void()> body) {
    int level = NewGUCNestLevel();
    for (const Setting& setting : settings)
        set_config_option(setting.name, setting.value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                          true, 0, false);
    body();
    AtEOXact_GUC(true, level);
}

} // namespace article_upsert
