// Reads the keys and options of the functions that take any table.
#pragma once

#include "rules/options.h"

namespace article_upsert {

// All those functions begin with the target, the input and the keys.
inline constexpr int target_argument = 0;
inline constexpr int input_argument = 1;

Options read_options(FunctionCallInfo fcinfo, Function function);

// read_options is made of these two, which also serve for options that come inside other JSON.
Options default_options(Function function);
// The hint for an unknown name may also suggest one of the "others".
void read_json_option(Options& options, std::string_view name, const JsonbValue& value,
                      Names others = {});

// Returns bytes that are equal only for equal RequestOptions.
std::string_view request_signature(const Options& options);

} // namespace article_upsert
