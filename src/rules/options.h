// These are a call's keys and options as the caller wrote them, before they meet a table. The
// manual's reference says what each means, and api/options.cpp reads them.
#pragma once

#include "pg/memory.h"

namespace article_upsert {

using Names = std::span<const char* const>;

inline constexpr const char* star = "*";

// These SQL functions take options. Each is one bit, so that an option can name several.
enum Function : unsigned {
    upsert_row_function = 1 << 0,
    upsert_rows_function = 1 << 1,
    upsert_from_function = 1 << 2,
    upsert_function = 1 << 3,
    upsert_sync_function = 1 << 4,
};

inline constexpr unsigned with_positional_options =
    upsert_row_function | upsert_rows_function | upsert_from_function;
inline constexpr unsigned with_json_options = upsert_function | upsert_sync_function;

enum class Ties : uint8 {
    apply,
    stale,
};
constexpr std::array<const char*, 2> value_names(Ties /*unused*/) {
    return {"apply", "stale"};
}

enum class UnknownFields : uint8 {
    error,
    ignore,
};
constexpr std::array<const char*, 2> value_names(UnknownFields /*unused*/) {
    return {"error", "ignore"};
}

enum class Results : uint8 {
    all,
    changes,
};
constexpr std::array<const char*, 2> value_names(Results /*unused*/) {
    return {"all", "changes"};
}

enum class Duplicates : uint8 {
    error,
    last,
};
constexpr std::array<const char*, 2> value_names(Duplicates /*unused*/) {
    return {"error", "last"};
}

enum class Conflicts : uint8 {
    error,
    first_key,
};
constexpr std::array<const char*, 2> value_names(Conflicts /*unused*/) {
    return {"error", "first_key"};
}

enum class Keyless : uint8 {
    error,
    insert,
};
constexpr std::array<const char*, 2> value_names(Keyless /*unused*/) {
    return {"error", "insert"};
}

enum class Missing : uint8 {
    error,
    insert,
};
constexpr std::array<const char*, 2> value_names(Missing /*unused*/) {
    return {"error", "insert"};
}

// This limits a number of rows.
struct RowLimit {
    static constexpr int64 none = -1;
    int64 rows;

    bool allows(int64 count) const { return rows == none || count <= rows; }
};

// At most one is given. With neither, the default guards apply.
struct DeleteLimit {
    std::optional<RowLimit> count = std::nullopt;
    std::optional<double> percent = std::nullopt;
};

// A Request depends on the columns, and not on their values.
struct ScopeOption {
    Names columns = {};
    JsonbContainer* values = nullptr;
};

struct WithinOption {
    Names columns = {};
};

// At most one is given: a field that marks a delete with any value, or fields with their values.
struct DeleteOption {
    const char* field = nullptr;
    JsonbContainer* values = nullptr;

    bool is_given() const { return field != nullptr || values != nullptr; }
};

// A name is looked up in each call, since the search path and the functions can change. A Request
// depends on what it finds.
struct FunctionChoice {
    const char* name;
    std::span<const Oid> candidates; // the visible functions of that name with two arguments
};

struct RuleChoice {
    const char* column;
    const char* rule; // NULL if a function is the rule
    const FunctionChoice* function = nullptr;
};

struct LookupOption {
    struct By {
        const char* column; // of the referenced table
        const char* field;
    };

    const char* column;
    Vector<By> by = {};
    Missing missing = Missing::error;
};

struct Options;

// Decision::changed_lists has a bit for each.
inline constexpr size_t max_lists = 32;

struct ChildrenOption {
    const char* field;
    Options* options; // of the children's sync
    std::string_view signature = {};
    const char* table = nullptr;
    const char* via = nullptr;
    const char* position = nullptr;
};

// A Request is resolved from these options. Calls that agree in them share one.
struct RequestOptions {
    Function function = upsert_row_function;
    Names keys = {};
    Vector<RuleChoice> columns = {};
    Names version = {};
    Ties ties = Ties::apply;
    bool insert = true;
    const char* soft_delete = nullptr;
    Names returning = {&star, 1};
    ScopeOption scope = {};
    WithinOption within = {};

    bool is_positional() const { return (function & with_positional_options) != 0; }
};

// These add the options that each call applies for itself. An object is NULL unless it is given.
struct Options : RequestOptions {
    JsonbContainer* only_if = nullptr;
    JsonbContainer* unless = nullptr;
    DeleteOption delete_when = {};
    JsonbContainer* rename = nullptr;
    JsonbContainer* formats = nullptr;
    UnknownFields unknown_fields = UnknownFields::error;
    bool skip_nulls = false;
    RowLimit max_rejects = {0};
    Names order_by = {};
    Results results = Results::all;
    bool lock_unchanged = true;
    bool delete_missing = true;
    DeleteLimit max_deletes = {};
    Duplicates duplicates = Duplicates::error;
    Conflicts conflicts = Conflicts::error;
    Keyless keyless = Keyless::error;
    JsonbContainer* park = nullptr;
    bool dry_run = false;

    Vector<LookupOption> lookup = {};
    Vector<ChildrenOption> children = {};
    const char* element_field = nullptr; // is "as", in the options of children

    bool has_related_tables() const { return !lookup.empty() || !children.empty(); }
};

} // namespace article_upsert
