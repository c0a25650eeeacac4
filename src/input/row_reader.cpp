#include "input/row_reader.h"

#include "catalog/names.h"
#include "input/vetting.h"
#include "pg/errors.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

[[noreturn]] void report_not_an_object(const JsonbValue& value, const Options& options) {
    const char* hint = value.type == jbvString   ? encoded_twice_hint
                       : value.type != jbvBinary ? nullptr
                       : options.is_positional()
                           ? "upsert_row takes one object, and upsert_rows an array of objects."
                           : "Send one object, or one flat array of objects.";
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a row must be a JSON object, not a JSON %s", json_type_name(value)),
            hint != nullptr ? errhint("%s", hint) : 0);
}

void add_once(const Table& table, ColumnSet& columns, int column) {
    if (columns.has(column))
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
                errmsg("two fields give a value for column \"%s\"", table.column_name(column)),
                errhint("Leave one of them out, or rename it."));
    columns.add(column);
}

// A string column takes the text of any value. As a key, that of an object would find no row.
void refuse_container_as_key(const char* column, const JsonbValue& value) {
    if (value.type == jbvBinary)
        refuse_as_key(column, psprintf("a JSON %s", json_type_name(value)));
}

void refuse_container_as_key(const char* column, NullableDatum value, Oid type) {
    if (value.isnull || type == TEXTOID || type == VARCHAROID)
        return;
    Oid base = getBaseType(type);
    if (base == JSONBOID || base == JSONOID)
        refuse_container_as_key(column,
                                json_value(DatumGetJsonbP(
                                    Conversion(column, {base, -1}, {JSONBOID, -1})(value).value)));
    else if (type_is_rowtype(base) || type_is_array(base))
        refuse_as_key(column, type_is_array(base) ? "an array" : "a record");
}

} // namespace

// Reads a record's field that is in delete_when, as the same field would be read from JSON.
class RowReader::MarkerField {
public:
    MarkerField(const char* name, SqlType source)
        : type_(compared_as(getBaseType(source.type))), conversion_(name, source, {type_, -1}) {}

    JsonbValue read(NullableDatum field) {
        NullableDatum value = conversion_(field);
        if (value.isnull)
            return {};
        if (type_ == JSONBOID)
            return json_value(DatumGetJsonbP(value.value));
        if (type_ == TEXTOID)
            return json_string(TextDatumGetCString(value.value));
        JsonbValue number = {};
        number.type = jbvNumeric;
        number.val.numeric = DatumGetNumeric(value.value);
        return number;
    }

private:
    // As text, a JSON string would keep its quotes and a number its trailing zeros.
    static Oid compared_as(Oid type) {
        if (type == JSONOID || type == JSONBOID)
            return JSONBOID;
        return type == NUMERICOID ? NUMERICOID : TEXTOID;
    }

    Oid type_;
    Conversion conversion_;
};

struct RowReader::TupleLayout {
    TupleDesc type;
    std::span<FieldMap::Meaning> meanings; // by field
    std::span<Conversion*> conversions;    // by column
    std::span<Oid> source_types;           // by column
    std::span<MarkerField*> markers;       // by marker
};

RowReader::RowReader(const Request& request, const Options& options)
    : request_(request), table_(request.table), options_(options), map_(request, options),
      fields_(ContextAllocator<FieldValue>().allocate(table_.width()), table_.width()),
      json_conversions_(make_array<JsonConversion*>(table_.width())) {}

void RowReader::check_type(TupleDesc type, const char* where) {
    const TupleLayout& layout = layout_of(type, where);
    if (options_.rename == nullptr)
        return;
    ColumnSet given;
    for (int column : table_.live)
        if (layout.conversions[column] != nullptr)
            given.add(column);
    map_.warn_of_unused_renames(given, where);
}

InputRow RowReader::read(const RawRow& raw, int& failed_column, const ColumnSet* wanted) {
    failed_column = no_column;
    auto* given = make<ColumnSet>();
    const TupleLayout* layout =
        raw.form == RawRow::Form::tuple ? &layout_of(raw.tuple.type, "data") : nullptr;
    bool deletes = layout != nullptr ? find_tuple_fields(raw.tuple, *layout, *given)
                                     : find_json_fields(raw.to_jsonb(), *given);

    InputRow input = {make_null_row(table_.width()), given, deletes};
    if (deletes)
        *given = used_by_delete(*given, layout != nullptr);
    if (wanted != nullptr)
        *given = *given & *wanted;

    auto show_column = [&] {
        errcontext("value for column \"%s\"", table_.column_name(failed_column));
    };
    with_error_context(show_column, [&] {
        for (int column : *given) {
            failed_column = column;
            if (request_.text_keys.has(column))
                layout != nullptr
                    ? refuse_container_as_key(table_.column_name(column), fields_[column].typed,
                                              layout->source_types[column])
                    : refuse_container_as_key(table_.column_name(column), fields_[column].json);
            input.row[column] = layout != nullptr
                                    ? (*layout->conversions[column])(fields_[column].typed)
                                    : json_conversion(column)(fields_[column].json);
        }
    });
    failed_column = no_column;
    return input;
}

// A change stream often fills the other fields of a delete with nulls that no column would take.
ColumnSet RowReader::used_by_delete(const ColumnSet& given, bool is_typed) const {
    ColumnSet used = request_.version_columns | request_.following_changes;
    for (const Key& key : request_.keys())
        used |= key.reach;

    // The other values are for the marked row that is inserted if none matches. A null that a
    // domain or a merge refuses at once would keep the delete from a row that does match.
    if (request_.inserts_deletes())
        for (int column : given) {
            const Column& described = table_.columns[column];
            bool is_null =
                is_typed ? fields_[column].typed.isnull : fields_[column].json.type == jbvNull;
            if (!is_null || (described.type == described.base.type &&
                             !request_.inserted_over_default.has(column)))
                used.add(column);
        }
    used = (used & given) - table_.generated;
    return request_.soft_delete.is_used() ? used - ColumnSet::of(request_.soft_delete.column)
                                          : used;
}

bool RowReader::find_json_fields(const JsonbValue& object, ColumnSet& given) {
    if (json_object(object) == nullptr)
        report_not_an_object(object, options_);

    int marks = 0;
    for_each_member(json_object(object), [&](std::string_view name, const JsonbValue& value) {
        auto [column, marker] = map_.resolve(name, "data");
        if (marker != FieldMap::no_marker)
            marks += map_.marks_delete(marker, value);
        if (column == no_column || (options_.skip_nulls && value.type == jbvNull))
            return;
        add_once(table_, given, column);
        fields_[column].json = value;
    });
    return marks > 0 && marks >= map_.marker_count();
}

bool RowReader::find_tuple_fields(const RawRow::Tuple& tuple, const TupleLayout& layout,
                                  ColumnSet& given) {
    Row values = deform_tuple(tuple.type, tuple.data);
    int marks = 0;
    for (size_t field = 0; field < values.size(); field++) {
        auto [column, marker] = layout.meanings[field];
        if (marker != FieldMap::no_marker)
            marks += map_.marks_delete(marker, layout.markers[marker]->read(values[field]));
        if (column == no_column || (options_.skip_nulls && values[field].isnull))
            continue;
        given.add(column);
        fields_[column].typed = values[field];
    }
    pfree(values.data());
    return marks > 0 && marks >= map_.marker_count();
}

const RowReader::TupleLayout& RowReader::layout_of(TupleDesc type, const char* where) {
    for (const TupleLayout* layout : layouts_)
        if (layout->type == type)
            return *layout;
    layouts_.push_back(in_context(context_, [&] { return make_layout(type, where); }));
    return *layouts_.back();
}

const RowReader::TupleLayout* RowReader::make_layout(TupleDesc type, const char* where) const {
    // With unknown_fields, a row of nothing but f1, f2 and so on would pass for an empty one.
    if (!options_.is_positional() && type->natts > 0 &&
        strcmp(NameStr(TupleDescAttr(type, 0)->attname), "f1") == 0 && !map_.is_column("f1"))
        ereport(
            ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("the fields of the record have no names"),
            errdetail("Fields go to columns by name, and ROW(...) calls them f1, f2 and so on."),
            errhint("Pass a row of a subquery: (SELECT q FROM (SELECT 1 AS id, 'x' AS name) "
                    "q)."));

    auto* layout = make<TupleLayout>(
        type, make_array<FieldMap::Meaning>(type->natts), make_array<Conversion*>(table_.width()),
        make_array<Oid>(table_.width()), make_array<MarkerField*>(map_.marker_count()));
    ColumnSet columns;
    for (int field = 0; field < type->natts; field++) {
        Form_pg_attribute attribute = TupleDescAttr(type, field);
        if (attribute->attisdropped)
            continue;
        const char* name = NameStr(attribute->attname);
        SqlType source = {attribute->atttypid, attribute->atttypmod};
        auto [column, marker] = layout->meanings[field] = map_.resolve(name, where);

        if (marker != FieldMap::no_marker) {
            if (layout->markers[marker] != nullptr)
                ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
                        errmsg("two fields stand for \"%s\" in delete_when", name),
                        errhint("Leave one of them out, or rename it."));
            layout->markers[marker] = make<MarkerField>(name, source);
        }
        if (column != no_column) {
            add_once(table_, columns, column);
            layout->source_types[column] = source.type;
            layout->conversions[column] = make<Conversion>(table_.column_name(column), source,
                                                           request_.rules[column].input_type);
        }
    }
    return layout;
}

JsonConversion& RowReader::json_conversion(int column) {
    JsonConversion*& conversion = json_conversions_[column];
    if (conversion == nullptr)
        conversion = in_context(context_, [&] {
            return make<JsonConversion>(table_.column_name(column),
                                        request_.rules[column].input_type);
        });
    return *conversion;
}

bool is_reading_fault(const ErrorData& error, int failed_column) {
    if (failed_column != no_column)
        return !is_interruption(error);
    return is_row_fault(error) || error.sqlerrcode == ERRCODE_UNDEFINED_COLUMN ||
           error.sqlerrcode == ERRCODE_DUPLICATE_COLUMN;
}

void name_failed_column(ErrorData& error, const Table& table, int failed_column) {
    if (failed_column == no_column)
        return;
    const char* name = psprintf("\"%s\"", table.column_name(failed_column));
    if (error.detail == nullptr)
        error.detail = psprintf("The value is for column %s.", name);
    else if (strstr(error.message, name) == nullptr && strstr(error.detail, name) == nullptr)
        error.detail = psprintf("%s The value is for column %s.", error.detail, name);
}

} // namespace article_upsert
