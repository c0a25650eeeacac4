// The option "delete_when" tells from an input's fields whether it deletes its row.
#pragma once

#include "input/field_conversion.h"
#include "input/field_map.h"

namespace article_upsert {

class DeleteMarks {
public:
    explicit DeleteMarks(const DeleteOption& option);

    // Adds the fields that it reads.
    void list_fields(Vector<ExtraField>& extras) const;

    // Takes the map that was made with those fields. Refuses one that the request needs written.
    void bind(const Request& request, const FieldMap& map);

    // Takes the extra fields of one input.
    bool mark_delete(std::span<const FieldValue> extras);

private:
    struct Marker {
        const char* field;
        std::span<const char*> values; // empty if any value marks a delete
        int extra = FieldMap::no_extra;
        Oid last_type = InvalidOid; // of a typed field
        Oid base_type = InvalidOid; // under that type's domains
    };

    void add_marker(const char* field, const JsonbValue& values);
    JsonbValue read(Marker& marker, const FieldValue& field);

    Vector<Marker> markers_;
    FieldConversion to_text_{"delete_when", {TEXTOID, -1}};
};

} // namespace article_upsert
