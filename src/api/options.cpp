// This file has every option. A new one is a member in rules/options.h, and a line in the table
// here.
#include "api/options.h"

#include "api/arguments.h"
#include "api/option_values.h"
#include "pg/json.h"
#include "pg/spelling.h"
#include "rules/column_rule.h"

namespace article_upsert {
namespace {

constexpr int keys_argument = 2;
constexpr int options_argument = 3;

struct Option {
    const char* name;
    unsigned functions;
    void (*read_json)(Options&, const char* name, const JsonbValue&);
    void (*read_argument)(Options&, const Argument&);
    void (*sign)(const Options&, StringInfo); // NULL if no Request depends on it
    int position;
};

template <auto member>
constexpr auto signer() -> void (*)(const Options&, StringInfo) {
    if constexpr (requires(RequestOptions options) { options.*member; })
        return [](const Options& options, StringInfo bytes) { sign(options.*member, bytes); };
    else
        return nullptr;
}

// Describes a member of the argument "options".
template <auto member>
constexpr Option in_json(const char* name, unsigned functions = with_json_options) {
    auto read = [](Options& options, const char* option, const JsonbValue& value) {
        read_value(options.*member, option, value);
    };
    return {name, functions, read, nullptr, signer<member>(), 0};
}

// Describes an option that is an argument of its own.
template <auto member>
constexpr Option argument(const char* name, int position,
                          unsigned functions = with_positional_options) {
    auto read = [](Options& options, const Argument& given) { read_value(options.*member, given); };
    return {name, functions, nullptr, read, signer<member>(), position};
}

// Each call loops over this table. The loops are unrolled, which makes an option that a call does
// not use cost it next to nothing.
constexpr std::array all_options = {
    argument<&Options::keys>("keys", keys_argument, with_positional_options | with_json_options),

    in_json<&Options::columns>("columns"),
    in_json<&Options::version>("version"),
    in_json<&Options::ties>("ties"),
    in_json<&Options::only_if>("only_if"),
    in_json<&Options::unless>("unless"),
    in_json<&Options::insert>("insert"),
    in_json<&Options::soft_delete>("soft_delete"),
    in_json<&Options::rename>("rename"),
    in_json<&Options::formats>("formats"),
    in_json<&Options::unknown_fields>("unknown_fields"),
    in_json<&Options::skip_nulls>("skip_nulls"),
    in_json<&Options::max_rejects>("max_rejects"),
    in_json<&Options::order_by>("order_by"),
    in_json<&Options::returning>("returning"),
    in_json<&Options::results>("results"),
    in_json<&Options::lookup>("lookup"),
    in_json<&Options::children>("children"),
    in_json<&Options::delete_when>("delete_when", upsert_function),
    in_json<&Options::lock_unchanged>("lock_unchanged", upsert_function),
    in_json<&Options::scope>("scope"),
    in_json<&Options::within>("within", upsert_sync_function),
    in_json<&Options::delete_missing>("delete", upsert_sync_function),
    in_json<&Options::max_deletes>("max_deletes", upsert_sync_function),
    in_json<&Options::duplicates>("duplicates", upsert_sync_function),
    in_json<&Options::conflicts>("conflicts", upsert_sync_function),
    in_json<&Options::keyless>("keyless", upsert_sync_function),
    in_json<&Options::park>("park", upsert_sync_function),
    in_json<&Options::dry_run>("dry_run", upsert_sync_function),

    argument<&Options::columns>("insert_only", 3),
    argument<&Options::columns>("set_once", 4),
    argument<&Options::columns>("merge", 5),
    argument<&Options::columns>("merge_shallow", 6),
    argument<&Options::columns>("touch", 7),
    argument<&Options::version>("version", 8),
    argument<&Options::skip_nulls>("skip_nulls", 9),
    argument<&Options::returning>("return_columns", 10),
    argument<&Options::max_rejects>("max_rejects", 11, upsert_rows_function | upsert_from_function),
    argument<&Options::order_by>("order_by", 12, upsert_from_function),
};

const char* unknown_option_hint(Function function, std::string_view name, const JsonbValue& value,
                                Names others) {
    if (const RuleKind* rule = find_rule_kind(name))
        return psprintf("That is a rule. Write {\"columns\": {\"the column\": \"%s\"}}.",
                        rule->name);
    // "ignore" is also the value of an option, whose name may be misspelt.
    const RuleKind* rule = value.type == jbvString ? find_rule_kind(json_text(value)) : nullptr;
    if (rule != nullptr && !rule->has(RuleKind::drops_field))
        return psprintf("Rules go in \"columns\". Write {\"columns\": {\"%s\": \"%s\"}}.",
                        clipped_name(name), rule->name);

    Vector<const char*> names(others.begin(), others.end());
    for (const Option& option : all_options) {
        if (option.read_json == nullptr)
            continue;
        if (option.name == name)
            return psprintf("Only %s has that option.",
                            function == upsert_function ? "upsert_sync" : "upsert");
        if ((option.functions & function) != 0)
            names.push_back(option.name);
    }
    return choices_hint(name, elements(names));
}

void read_json_options(Options& options, FunctionCallInfo fcinfo) {
    JsonbValue all = json_value(DatumGetJsonbP(
        required_argument(fcinfo, options_argument, "options", "For no options, pass '{}'.")));
    if (json_object(all) == nullptr)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("options must be a JSON object, not a JSON %s", json_type_name(all)),
                errhint("%s", all.type == jbvString
                                  ? encoded_twice_hint
                                  : "Write, for example, '{\"columns\": {\"hits\": \"add\"}}'."));
    for_each_member(json_object(all), [&](std::string_view name, const JsonbValue& value) {
        read_json_option(options, name, value);
    });
}

} // namespace

Options default_options(Function function) {
    Options options;
    options.function = function;
    if (function == upsert_sync_function) {
        options.results = Results::changes;
        options.lock_unchanged = false;
    }
    return options;
}

void read_json_option(Options& options, std::string_view name, const JsonbValue& value,
                      Names others) {
#pragma GCC unroll 64
    for (const Option& option : all_options)
        if (option.read_json != nullptr && (option.functions & options.function) != 0 &&
            option.name == name)
            return option.read_json(options, option.name, value);

    const char* hint = unknown_option_hint(options.function, name, value, others);
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("unknown option \"%s\"", clipped_name(name)), errhint("%s", hint));
}

Options read_options(FunctionCallInfo fcinfo, Function function) {
    Options options = default_options(function);
#pragma GCC unroll 64
    for (const Option& option : all_options)
        if (option.read_argument != nullptr && (option.functions & function) != 0)
            option.read_argument(options, {fcinfo, option.position, option.name});
    if (!options.is_positional())
        read_json_options(options, fcinfo);
    return options;
}

std::string_view request_signature(const Options& options) {
    StringInfo bytes = makeStringInfo();
    sign(options.function, bytes);
#pragma GCC unroll 64
    for (const Option& option : all_options)
        if (option.sign != nullptr && (option.functions & options.function) != 0)
            option.sign(options, bytes);
    return {bytes->data, static_cast<size_t>(bytes->len)};
}

} // namespace article_upsert
