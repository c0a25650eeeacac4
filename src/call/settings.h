// The values of the extension's settings, which api/module.cpp defines.
#pragma once

#include "pg/server.h"

namespace article_upsert::settings {

enum Locking : int {
    row,
    table,
    table_nowait,
};

inline int locking = row;
inline int progress_interval = 10000; // milliseconds

} // namespace article_upsert::settings
