// Another C++ extension, which uses Boost in the usual way: with exceptions.
#include <boost/container/vector.hpp>

extern "C" {
#include "postgres.h"

#include "fmgr.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(catches_its_exception);
Datum catches_its_exception(PG_FUNCTION_ARGS) {
    try {
        boost::container::vector<int> numbers;
        numbers.reserve(numbers.max_size() + 1);
    } catch (const std::exception&) {
        PG_RETURN_BOOL(true);
    }
    PG_RETURN_BOOL(false);
}
}
