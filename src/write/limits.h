// How often the engine tries again, for every cause and on every path.
#pragma once

#include "pg/server.h"

namespace article_upsert::limits {

// Each lost race means that another transaction has made progress. So this limit, on the restarts
// of a row and on the plans of a sync, only ends a call that is starving.
inline constexpr int lost_races = 1000;

// A violation is "unexplained" if the next lookup finds no new row. A racing transaction may have
// inserted the row that was in the way, and a third deleted it again, but hardly time after time.
// In a key such races are common, and a policy or trigger can make a lasting collision look alike.
inline constexpr int unexplained_in_key = 8;
inline constexpr int unexplained_elsewhere = 2;
// We wrote the very values that we searched for, and know of nothing that could hide a row. If
// even so many lookups find none, no other transaction is to blame.
inline constexpr int unexplained_in_searched_key = lost_races / 2;
// Another node does not say which index it was, and the attempts are further apart.
inline constexpr int unexplained_remotely = 20;

// A row that is updated all the time looks new to every plan of a sync, although it has had the
// wanted value all along.
inline constexpr int plans_for_one_input = 20;

// A set that has lost so many races is divided.
inline constexpr size_t set_attempts = 8;
// The parts of a divided set take their rows out of key order, and may deadlock with the winners.
// So a set whose inserts collide goes on for longer, while it is small enough to repeat cheaply.
inline constexpr size_t colliding_set_attempts = 64;
inline constexpr size_t repeated_set_rows = size_t{128} * 1024;
// A round of locking fails only for a row that was rewritten while the round waited for it.
inline constexpr int lock_rounds = 8;

// Giving up our rows ends a deadlock, unless it is about a row that the transaction wrote before
// the call. Each further try then costs a deadlock_timeout for nothing.
inline constexpr int deadlocks = 20;
inline constexpr int deadlocks_after_writes_for_row = 1;
// A batch or sync can also be a victim while it waits for its turn, so it gets more.
inline constexpr int deadlocks_after_writes = 4;

} // namespace article_upsert::limits
