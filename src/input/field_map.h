// A FieldMap says what each field of the input stands for, under the options that rename, drop and
// read fields.
#pragma once

#include "rules/request.h"

namespace article_upsert {

// An option reads this field or path for itself. It need not be a column.
struct ExtraField {
    std::string_view name;
    const char* option;
    bool is_written = false; // if a column has its name, that column gets the value too
};

// Returns the column that a field's name stands for after "rename", or no_column.
int renamed_column(const Table& table, const Options& options, std::string_view field);

class FieldMap {
public:
    static constexpr int no_extra = -1;

    // A field with neither a column nor a place among the extra fields is dropped.
    struct Meaning {
        int column = no_column;
        int extra = no_extra;
        // A path into this field leads to the same column, as "customer.id" may to "customer". The
        // field itself is then written only if it is no object.
        bool yields_to_path = false;
    };

    // A path is a name with a dot in an option. It reaches into "outer", unless a field has the
    // whole name.
    struct Path {
        std::string_view name;
        std::string_view outer;
        Meaning meaning = {};
        int outer_column = no_column; // if the outer field is written too
    };

    // Refuses options that name what the table lacks.
    FieldMap(const Request& request, const Options& options, std::span<const ExtraField> extras);

    // Refuses an unknown field. "where" says, for the detail, where its name was written.
    Meaning resolve(std::string_view field, const char* where) const;

    // Returns the column that the field's name stands for after "rename", or no_column.
    int column_of(std::string_view field) const;

    // Each name is among these once.
    std::span<const ExtraField> extras() const { return {extras_.data(), extras_.size()}; }
    int find_extra(std::string_view name) const;

    std::span<const Path> paths() const { return {paths_.data(), paths_.size()}; }

    // Takes the columns that all rows of a typed source give. If unknown fields are dropped, a
    // misspelt field in "rename" would otherwise leave its column empty without a word.
    void warn_of_unused_renames(const ColumnSet& given, const char* where) const;

private:
    void add_extra(const ExtraField& extra);
    void add_if_path(std::string_view name);
    void check_new_name(std::string_view field, const JsonbValue& name) const;

    bool has_path_to(int column, std::string_view outer) const;
    bool may_drop(std::string_view field, std::string_view name) const;
    bool drops_unknown_fields() const;
    bool is_ignored(std::string_view field) const;

    const Request& request_;
    const Options& options_;
    Vector<ExtraField> extras_;
    Vector<Path> paths_;
};

} // namespace article_upsert
