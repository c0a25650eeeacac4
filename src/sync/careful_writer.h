// Makes the writes of a plan whose rows are locked, when some of them may fail. It narrows each
// failure down to its unit, and then tells a lost race from a row that has to be rejected.
#pragma once

#include "sync/writer.h"

namespace article_upsert {

// The rows of other transactions that have stood in the way of a sync, in any of its plans.
class RaceHistory {
public:
    // Whether a new plan might get this input past this row.
    bool allows_new_plan(int64 position, const RowVersion& obstacle);

private:
    struct Race {
        int64 position;
        RowVersion obstacle;
        int count;
    };

    Vector<Race> races_;
};

class CarefulWriter {
public:
    CarefulWriter(SyncState& sync, SyncPlan& plan, Writer& writer, RaceHistory& races)
        : sync_(sync), plan_(plan), writer_(writer), races_(races) {}

    // Returns false after a lost race. All must then be rolled back, and planned again.
    bool write();

private:
    enum class Outcome : uint8 {
        written,
        postponed,
        rejected,
        lost_race,
    };

    // What has the unique value that a write could not get.
    enum class Obstacle : uint8 {
        none_in_sight,
        known_row,
        new_row,
    };

    bool write_in_windows();
    bool write_together(ScheduledWrites writes);
    bool write_postponed();
    Outcome write_unit(ScheduledWrites unit, bool may_postpone);
    Obstacle find_obstacle(int32 change);
    void refuse_rewritten_key(int32 change, const ErrorData& error, bool came_from_trigger);

    SyncState& sync_;
    SyncPlan& plan_;
    Writer& writer_;
    RaceHistory& races_;
    Vector<ScheduledWrites> postponed_; // units
};

} // namespace article_upsert
