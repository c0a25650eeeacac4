// The order of text, which counts its comparisons and can cancel the query at one of them. Unlike a
// function in SQL, it never looks for the cancel itself.
#include "pg/server.h"

extern "C" {

PG_MODULE_MAGIC;

static int64 comparisons = 0;
static int64 cancelling = 0;

PG_FUNCTION_INFO_V1(compare_and_count);
Datum compare_and_count(PG_FUNCTION_ARGS) {
    if (++comparisons == cancelling)
        kill(MyProcPid, SIGINT);
    return bttextcmp(fcinfo);
}

// Returns the count so far, and starts again.
PG_FUNCTION_INFO_V1(cancel_at_comparison);
Datum cancel_at_comparison(PG_FUNCTION_ARGS) {
    cancelling = PG_GETARG_INT64(0);
    PG_RETURN_INT64(std::exchange(comparisons, 0));
}
}
