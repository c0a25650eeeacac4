// Boost.Container reports its failures here instead of throwing.
#include "pg/memory.h"

namespace boost::container {

void throw_length_error(const char* message) {
    elog(ERROR, "container is too large: %s", message);
    pg_unreachable();
}

} // namespace boost::container
