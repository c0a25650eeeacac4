// An assertion, compiled as those of the extension are.
#include "pg/server.h"

extern "C" {

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(asserts);
Datum asserts(PG_FUNCTION_ARGS) {
    Assert(PG_GETARG_BOOL(0));
    PG_RETURN_BOOL(true);
}
}
