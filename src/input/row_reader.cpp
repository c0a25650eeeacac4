#include "input/row_reader.h"

#include "catalog/names.h"
#include "pg/errors.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

[[noreturn]] void report_not_an_object(const JsonbValue& value, const Options& options) {
    bool is_child = options.scope.values == nullptr && !options.scope.columns.empty();
    const char* hint = is_child ? "To send bare values, name their field in \"as\"."
                       : value.type == jbvString ? encoded_twice_hint
                       : value.type != jbvBinary ? nullptr
                       : options.is_positional()
                           ? "upsert_row takes one object, and upsert_rows an array of objects."
                           : "Send one object, or one flat array of objects.";
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a row must be a JSON object, not a JSON %s", json_type_name(value)),
            hint != nullptr ? errhint("%s", hint) : 0);
}

[[noreturn]] void report_second_value(const Table& table, int column) {
    ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
            errmsg("two fields give a value for column \"%s\"", table.column_name(column)),
            errhint("Leave one of them out, or rename it."));
}

[[noreturn]] void report_second_value(const ExtraField& extra) {
    ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
            errmsg("two fields stand for \"%s\" in %s",
                   pnstrdup(extra.name.data(), extra.name.size()), extra.option),
            errhint("Leave one of them out, or rename it."));
}

// Returns whether the column's value has no members for a path to find. A string does not count if
// it may be the text of a document, as the path would then miss them without a word.
bool is_plain_value(const JsonbValue& value, const Column& column) {
    if (value.type != jbvString)
        return !has_members(value);
    return column.base.type != JSONBOID && column.base.type != JSONOID &&
           column.storage.container != Storage::Container::composite;
}

[[noreturn]] void report_unnamed_fields() {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("the fields of the record have no names"),
            errdetail("Fields go to columns by name, and ROW(...) calls them f1, f2 and so on."),
            errhint("Pass a row of a subquery: (SELECT q FROM (SELECT 1 AS id, 'x' AS name) q)."));
}

// Body sets "column" to the one whose value it converts, and an error then names that.
void naming_column(const Table& table, int& column, FunctionRef<void()> body) {
    with_error_context([&] { errcontext("value for column \"%s\"", table.column_name(column)); },
                       body);
    column = no_column;
}

} // namespace

// A layout says how the tuples of one type are read.
struct RowReader::TupleLayout {
    struct Field {
        int number;
        std::string_view name;
        SqlType type;
        FieldMap::Meaning meaning;
        Vector<const FieldMap::Path*> paths = {}; // those that reach into it
        bool is_as_stored = false;                // it has the type that its column takes
    };

    TupleDesc type;
    Vector<Field> fields = {};
    ColumnSet columns = {}; // those that the fields give, or may give through a path

    // If each field is just the value of a column or is dropped, these are the former in the order
    // of their columns.
    Vector<const Field*> plain_fields = {};

    Field* find(std::string_view name) {
        for (Field& field : fields)
            if (field.name == name)
                return &field;
        return nullptr;
    }
};

RowReader::RowReader(const Request& request, const Options& options, RowCompleter* completer)
    : request_(request), table_(request.table), options_(options), completer_(completer),
      delete_marks_(options.delete_when.is_given() ? make<DeleteMarks>(options.delete_when)
                                                   : nullptr),
      map_(request, options, extra_fields()),
      fields_(ContextAllocator<FieldValue>().allocate(table_.width()), table_.width()),
      conversions_(make_array<FieldConversion*>(table_.width())) {
    if (!map_.extras().empty())
        extras_ = make_array(map_.extras().size(), FieldValue::missing());
    if (delete_marks_ != nullptr)
        delete_marks_->bind(request, map_);
    if (options.formats != nullptr)
        formats_ = read_formats(table_, options);
}

std::span<const ExtraField> RowReader::extra_fields() const {
    std::span<const ExtraField> extras =
        completer_ != nullptr ? completer_->fields() : std::span<const ExtraField>();
    if (delete_marks_ == nullptr)
        return extras;
    Vector<ExtraField> all(extras.begin(), extras.end());
    delete_marks_->list_fields(all);
    return elements(all);
}

void RowReader::check_type(TupleDesc type, const char* where) {
    const TupleLayout& layout = layout_of(type, where);
    if (options_.rename != nullptr)
        map_.warn_of_unused_renames(layout.columns, where);
}

InputRow RowReader::read_fields(const RawRow& raw, int& failed_column, const ColumnSet* wanted) {
    failed_column = no_column;
    if (raw.form == RawRow::Form::tuple && wanted == nullptr)
        if (const TupleLayout& layout = layout_of(raw.tuple.type, "data");
            !layout.plain_fields.empty())
            return read_plain_tuple(raw.tuple, layout, failed_column);

    auto* given = make<ColumnSet>();
    for (FieldValue& extra : extras_)
        extra.form = FieldValue::Form::missing;
    if (raw.form == RawRow::Form::tuple)
        find_tuple_fields(raw.tuple, *given);
    else
        find_json_fields(raw.to_jsonb(), *given);

    InputRow input = {make_null_row(table_.width()), given,
                      delete_marks_ != nullptr && delete_marks_->mark_delete(extras_)};
    if (input.deletes)
        *given = used_by_delete(*given);
    if (wanted != nullptr)
        *given = *given & *wanted;

    naming_column(table_, failed_column, [&] {
        for (int column : *given) {
            failed_column = column;
            input.row[column] = convert(column);
        }
    });
    return input;
}

// A staging table mostly has such rows, and this reads them in a third of the time.
InputRow RowReader::read_plain_tuple(const RawRow::Tuple& tuple, const TupleLayout& layout,
                                     int& failed_column) {
    std::array<Datum, MaxTupleAttributeNumber> values;
    std::array<bool, MaxTupleAttributeNumber> nulls;
    HeapTupleData data = tuple.data;
    heap_deform_tuple(&data, tuple.type, values.data(), nulls.data());

    Row row = make_null_row(table_.width());
    naming_column(table_, failed_column, [&] {
        for (const TupleLayout::Field* field : layout.plain_fields) {
            int column = field->meaning.column;
            row[column] = {values[field->number], nulls[field->number]};
            if (field->is_as_stored && !row[column].isnull)
                continue;
            failed_column = column;
            fields_[column] = FieldValue::of(row[column], field->type);
            row[column] = convert(column);
        }
    });
    return {row, &layout.columns};
}

inline NullableDatum RowReader::convert(int column) {
    FieldValue& field = fields_[column];
    if (!formats_.empty() && formats_[column] != nullptr)
        field = decode(*formats_[column], table_.columns[column], field.to_json());

    FieldConversion*& conversion = conversions_[column];
    if (conversion == nullptr)
        conversion = in_context(context_, [&] {
            return make<FieldConversion>(table_.column_name(column),
                                         request_.rules[column].input_type,
                                         request_.text_keys.has(column));
        });
    return (*conversion)(field);
}

// A change stream often fills the other fields of a delete with nulls that no column would take.
ColumnSet RowReader::used_by_delete(const ColumnSet& given) const {
    ColumnSet used = request_.version_columns | request_.following_changes | request_.selecting;
    for (const Key& key : request_.keys())
        used |= key.reach;

    // The other values are for the marked row that is inserted if none matches. A null that a
    // domain or a merge refuses at once would keep the delete from a row that does match.
    if (request_.inserts_deletes())
        for (int column : given) {
            const Column& described = table_.columns[column];
            if (!fields_[column].is_null() || (described.type == described.base.type &&
                                               !request_.inserted_over_default.has(column)))
                used.add(column);
        }
    used = (used & given) - table_.generated;
    return request_.soft_delete.is_used() ? used - ColumnSet::of(request_.soft_delete.column)
                                          : used;
}

inline void RowReader::take(FieldMap::Meaning meaning, const FieldValue& value, ColumnSet& given) {
    if (meaning.extra != FieldMap::no_extra) {
        if (!extras_[meaning.extra].is_missing())
            report_second_value(map_.extras()[meaning.extra]);
        extras_[meaning.extra] = value;
    }
    if (meaning.column == no_column || (options_.skip_nulls && value.is_null()) ||
        (meaning.yields_to_path && has_members(value.to_json())))
        return;
    if (given.has(meaning.column))
        report_second_value(table_, meaning.column);
    given.add(meaning.column);
    fields_[meaning.column] = value;
}

void RowReader::take_path(const FieldMap::Path& path, const JsonbValue& outer, ColumnSet& given) {
    if (path.outer_column != no_column && is_plain_value(outer, table_.columns[path.outer_column]))
        return;
    if (FieldValue value = follow_path(path.name, outer); !value.is_missing())
        take(path.meaning, value, given);
}

void RowReader::find_json_fields(const JsonbValue& row, ColumnSet& given) {
    JsonbContainer* object = json_object(row);
    if (object == nullptr && options_.element_field != nullptr)
        return take(map_.resolve(options_.element_field, "option \"as\""), FieldValue::of(row),
                    given);
    if (object == nullptr)
        report_not_an_object(row, options_);

    for_each_member(object, [&](std::string_view name, const JsonbValue& value) {
        take(map_.resolve(name, "data"), FieldValue::of(value), given);
    });
    for (const FieldMap::Path& path : map_.paths())
        if (JsonbValue outer = {};
            !find_member(object, path.name, &outer) && find_member(object, path.outer, &outer))
            take_path(path, outer, given);
}

void RowReader::find_tuple_fields(const RawRow::Tuple& tuple, ColumnSet& given) {
    const TupleLayout& layout = layout_of(tuple.type, "data");
    Row values = deform_tuple(tuple.type, tuple.data);
    for (const TupleLayout::Field& field : layout.fields) {
        FieldValue value = FieldValue::of(values[field.number], field.type);
        take(field.meaning, value, given);
        if (field.paths.empty())
            continue;
        JsonbValue outer = value.to_json();
        for (const FieldMap::Path* path : field.paths)
            take_path(*path, outer, given);
    }
    pfree(values.data());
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
        strcmp(NameStr(TupleDescAttr(type, 0)->attname), "f1") == 0 &&
        map_.column_of("f1") == no_column)
        report_unnamed_fields();

    auto* layout = make<TupleLayout>(type);
    layout->fields.reserve(type->natts);
    for (int number = 0; number < type->natts; number++) {
        Form_pg_attribute attribute = TupleDescAttr(type, number);
        if (attribute->attisdropped)
            continue;
        std::string_view name = NameStr(attribute->attname);
        FieldMap::Meaning meaning = map_.resolve(name, where);
        if (meaning.column != no_column) {
            if (layout->columns.has(meaning.column))
                report_second_value(table_, meaning.column);
            layout->columns.add(meaning.column);
        }
        if (meaning.extra != FieldMap::no_extra)
            for (const TupleLayout::Field& earlier : layout->fields)
                if (earlier.meaning.extra == meaning.extra)
                    report_second_value(map_.extras()[meaning.extra]);
        layout->fields.push_back(
            {number, name, {attribute->atttypid, attribute->atttypmod}, meaning});
    }

    for (const FieldMap::Path& path : map_.paths()) {
        TupleLayout::Field* outer = layout->find(path.outer);
        if (outer == nullptr || layout->find(path.name) != nullptr)
            continue;
        outer->paths.push_back(&path);
        if (path.meaning.column != no_column)
            layout->columns.add(path.meaning.column);
    }
    if (map_.extras().empty() && map_.paths().empty() && formats_.empty() && !options_.skip_nulls)
        list_plain_fields(*layout);
    return layout;
}

void RowReader::list_plain_fields(TupleLayout& layout) const {
    for (TupleLayout::Field& field : layout.fields) {
        if (field.meaning.column == no_column)
            continue;
        field.is_as_stored =
            Conversion::is_needless(field.type, request_.rules[field.meaning.column].input_type);
        layout.plain_fields.push_back(&field);
    }
    std::ranges::sort(layout.plain_fields, {},
                      [](const TupleLayout::Field* field) { return field->meaning.column; });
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
