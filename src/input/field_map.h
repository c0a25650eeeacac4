// What each field of the input stands for, under the options that rename, drop and test fields.
#pragma once

#include "rules/request.h"

namespace article_upsert {

class FieldMap {
public:
    static constexpr int no_marker = -1;

    // A field with neither is dropped.
    struct Meaning {
        int column = no_column;
        int marker = no_marker; // its place in delete_when
    };

    // Refuses options that name what the table lacks, or that contradict the request.
    FieldMap(const Request& request, const Options& options);

    // Refuses an unknown field. "where" says, for the detail, where its name was written.
    Meaning resolve(std::string_view field, const char* where) const;

    // Whether resolve would make a column of it.
    bool is_column(std::string_view field) const;

    // Takes the columns that all rows of a typed source give. If unknown fields are dropped, a
    // misspelt field in "rename" would otherwise leave its column empty without a word.
    void warn_of_unused_renames(const ColumnSet& given, const char* where) const;

    // An input deletes if it has this many fields for which marks_delete is true, and not 0.
    int marker_count() const { return static_cast<int>(markers_.size()); }

    bool marks_delete(int marker, const JsonbValue& field) const;

private:
    struct Marker {
        std::string_view field;
        std::span<const char*> values;
    };

    void add_marker(std::string_view field, const JsonbValue& values);
    void check_new_name(std::string_view field, const JsonbValue& name) const;
    std::string_view renamed(std::string_view field) const;
    int find_marker(std::string_view field) const;
    bool drops_unknown_fields() const;
    bool is_ignored(std::string_view field) const;

    const Request& request_;
    const Options& options_;
    Vector<Marker> markers_;
};

} // namespace article_upsert
