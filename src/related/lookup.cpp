#include "related/lookup.h"

#include "batch/batch.h"
#include "catalog/names.h"

namespace article_upsert {
namespace {

// Values that are equal but written differently are asked for twice, and find the same row.
std::string_view bytes_of(HeapTuple question) {
    size_t header = question->t_data->t_hoff;
    return {reinterpret_cast<const char*>(question->t_data) + header, question->t_len - header};
}

HTAB* make_table_by_bytes(size_t entry_size) {
    HASHCTL control = {};
    control.keysize = sizeof(std::string_view);
    control.entrysize = entry_size;
    control.hcxt = CurrentMemoryContext;
    control.hash = [](const void* key, Size /*unused*/) {
        auto bytes = *static_cast<const std::string_view*>(key);
        return hash_bytes(reinterpret_cast<const unsigned char*>(bytes.data()),
                          static_cast<int>(bytes.size()));
    };
    control.match = [](const void* a, const void* b, Size /*unused*/) {
        return static_cast<const std::string_view*>(a)->compare(
            *static_cast<const std::string_view*>(b));
    };
    return hash_create("article_upsert answers", 16, &control,
                       HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
}

char* copy_or_null(const char* string) {
    return string != nullptr ? pstrdup(string) : nullptr;
}

// Keeps what a rejected input's result shows.
const ErrorData* copy_error(const ErrorData& error) {
    auto* copy = make<ErrorData>();
    copy->sqlerrcode = error.sqlerrcode;
    copy->message = copy_or_null(error.message);
    copy->detail = copy_or_null(error.detail);
    copy->hint = copy_or_null(error.hint);
    return copy;
}

} // namespace

class Lookup::QuestionSource final : public RowSource {
public:
    QuestionSource(std::span<Answer* const> questions, TupleDesc type)
        : rows_(make_array<RawRow>(questions.size())) {
        for (size_t i = 0; i < questions.size(); i++)
            rows_[i] = RawRow::of(*questions[i]->question, type);
    }

    void open() override { left_ = rows_; }
    std::span<const RawRow> fetch() override { return std::exchange(left_, {}); }

private:
    std::span<RawRow> rows_;
    std::span<const RawRow> left_;
};

Lookup::Lookup(Call& call, const LookupLink& link) : call_(call), table_(call.table), link_(link) {
    Vector<AttributeDefinition> attributes;
    for (const LookupLink::Part& part : link.by) {
        int column = renamed_column(table_, call.options, part.field);
        bool is_text = TypeCategory(getBaseType(part.type.type)) == TYPCATEGORY_STRING;
        fields_.push_back({&part, column != link.column ? column : no_column,
                           FieldConversion(part.name, part.type, is_text)});
        has_own_fields_ |= fields_.back().column == no_column;
        attributes.push_back({part.name, part.type.type, part.type.typmod});
    }
    question_type_ = make_row_type(elements(attributes));

    for (size_t part = 0; part < link.key.columns.size(); part++)
        conversions_.emplace_back(link.referenced[part], table_.columns[link.key.columns[part]]);
}

ColumnSet Lookup::reads() const {
    ColumnSet columns;
    for (const Field& field : fields_)
        if (field.column != no_column)
            columns.add(field.column);
    for (int other : link_.key.columns)
        if (other != column())
            columns.add(other);
    return columns;
}

// A field that is a column too may have come in a format, from "scope" or from another lookup.
FieldValue Lookup::read_field(const Field& field, const RowReader& reader,
                              const InputRow& input) const {
    if (field.column != no_column && input.given->has(field.column))
        return FieldValue::of(input.row[field.column],
                              call_.request.rules[field.column].input_type);
    const FieldValue& value = reader.extra(field.part->field);
    return value.is_null() && call_.options.skip_nulls ? FieldValue::missing() : value;
}

std::optional<HeapTuple> Lookup::read_question(const RowReader& reader, const InputRow& input) {
    std::span<FieldValue> values = make_array(fields_.size(), FieldValue::missing());
    bool gives_own_field = false;
    for (size_t i = 0; const Field& field : fields_) {
        FieldValue& value = values[i++] = read_field(field, reader, input);
        bool is_own = field.column == no_column ||
                      (!has_own_fields_ && (!call_.request.selecting.has(field.column) ||
                                            !reader.extra(field.part->field).is_missing()));
        gives_own_field |= is_own && !value.is_missing();
    }
    if (!gives_own_field)
        return std::nullopt;

    for (size_t i = 0; i < values.size(); i++)
        if (values[i].is_missing())
            ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                    errmsg("input lacks field \"%s\", which the lookup of column \"%s\" needs",
                           fields_[i].part->field, table_.column_name(column())),
                    errhint("Give all fields of \"by\", or none."));
    if (std::ranges::any_of(values, &FieldValue::is_null))
        return nullptr;

    Row converted = make_null_row(values.size());
    for (size_t i = 0; i < values.size(); i++)
        converted[i] = fields_[i].conversion(values[i]);
    return std::ranges::any_of(converted, &NullableDatum::isnull)
               ? nullptr
               : form_tuple(question_type_, converted);
}

Lookup::Answer* Lookup::find_answer(HeapTuple question, HASHACTION action, bool* is_known) {
    if (answers_ == nullptr)
        answers_ = in_context(context_, [] { return make_table_by_bytes(sizeof(Answer)); });
    std::string_view bytes = bytes_of(question);
    return static_cast<Answer*>(hash_search(answers_, &bytes, action, is_known));
}

void Lookup::ask(const RowReader& reader, const InputRow& input) {
    HeapTuple question = read_question(reader, input).value_or(nullptr);
    if (question == nullptr || find_answer(question, HASH_FIND) != nullptr)
        return;
    question = in_context(context_, [&] { return heap_copytuple(question); });
    Answer* entry = find_answer(question, HASH_ENTER);
    *entry = {bytes_of(question), question, {}, nullptr};
    open_questions_.push_back(entry);
}

void Lookup::run_ahead() {
    if (!open_questions_.empty())
        in_context(context_, [&] { answer(open_questions_.elements()); });
    open_questions_.truncate(0);
}

void Lookup::forget() {
    open_questions_.truncate(0);
    answers_ = nullptr;
    MemoryContextReset(context_);
}

// The answers are in the current memory context.
void Lookup::answer(std::span<Answer* const> questions) {
    MemoryContext caller = CurrentMemoryContext;
    auto find_rows = [&](Call& inner) {
        auto keep = [&](int64 position, const Decision& decision, const RawRow* /*unused*/) {
            Answer& answer = *questions[position - 1];
            answer.error = decision.error != nullptr ? copy_error(*decision.error) : nullptr;
            answer.referenced =
                decision.row.empty() ? Row() : make_null_row(link_.key.columns.size());
            for (size_t i = 0; i < answer.referenced.size(); i++) {
                int column = link_.key.referenced_columns[i];
                answer.referenced[i] =
                    inner.table.columns[column].storage.copy(decision.row[column]);
            }
        };
        auto on_result = [&](int64 position, const Decision& decision, const RawRow* input) {
            in_context(caller, [&] { keep(position, decision, input); });
        };
        QuestionSource source(questions, question_type_);
        upsert_batch(inner, source, true, on_result, [] {});
    };

    MemoryContext scratch = make_context("article_upsert inner call");
    in_context(scratch, [&] { link_.call.run(call_, find_rows); });
    MemoryContextDelete(scratch);
}

void Lookup::complete(const RowReader& reader, InputRow& input, bool may_use_answers,
                      int& failed_column) {
    failed_column = column();
    std::optional<HeapTuple> question = read_question(reader, input);
    const SyncKeys* sync = call_.request.sync;
    bool is_in_scope =
        (sync != nullptr ? sync->scope_columns : call_.request.selecting).has(column());
    if (question && input.given->has(column()) && !is_in_scope)
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
                errmsg("input gives both column \"%s\" and the fields of its lookup",
                       table_.column_name(column())),
                errhint("Leave one of them out."));
    if (question) {
        input.given = make<ColumnSet>(*input.given | ColumnSet::of(column()));
        input.row[column()] = null_value;
    }

    if (question && *question != nullptr) {
        // This answer is not kept, as a rollback may undo the row that is made for it.
        Answer own = {{}, *question, {}, nullptr};
        Answer* found = may_use_answers ? find_answer(*question, HASH_FIND) : nullptr;
        if (found == nullptr) {
            failed_column = no_column;
            answer(std::array{found = &own});
            failed_column = column();
        }
        input.is_tentative |= found->referenced.empty() && link_.inserts && call_.options.dry_run;
        input.row[column()] = value_from(*found, input);
    }
    failed_column = no_column;
}

NullableDatum Lookup::value_from(const Answer& answer, const InputRow& input) {
    if (const ErrorData* error = answer.error)
        ereport(ERROR, errcode(error->sqlerrcode), errmsg_internal("%s", error->message),
                error->detail != nullptr ? errdetail_internal("%s", error->detail) : 0,
                error->hint != nullptr ? errhint("%s", error->hint) : 0);
    if (answer.referenced.empty() && link_.inserts && call_.options.dry_run)
        return null_value;

    // Without this test, the value could stand for a row of another tenant.
    bool is_found = !answer.referenced.empty();
    NullableDatum result = null_value;
    for (size_t part = 0; is_found && part < answer.referenced.size(); part++) {
        int column = link_.key.columns[part];
        NullableDatum value = conversions_[part](answer.referenced[part]);
        is_found = !value.isnull;
        if (column == link_.column) {
            result = value;
        } else if (input.given->has(column)) {
            ColumnFilter filter;
            filter.require(table_, column, {&value, 1});
            is_found = is_found && filter.passes(input.row);
        } else if (!link_.is_unique_alone) {
            ereport(
                ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg(
                    "input has no value for column \"%s\", which the lookup of column \"%s\" needs",
                    table_.column_name(column), table_.column_name(link_.column)),
                errdetail("Only both together refer to one row of table \"%s\".",
                          link_.table_name));
        }
    }
    if (is_found)
        return result;

    const char* label = label_of(answer.question);
    ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
            errmsg("lookup of column \"%s\" finds no row in table \"%s\"",
                   table_.column_name(column()), link_.table_name),
            answer.referenced.empty()
                ? errdetail("The input has %s.", label)
                : errdetail("The input has %s, but cannot refer to the row with that key.", label),
            !link_.inserts && answer.referenced.empty()
                ? errhint("To make such a row, pass \"missing\": \"insert\".")
                : 0,
            error_table(table_));
}

// Returns "(customer)=(ann@example.com)".
const char* Lookup::label_of(HeapTuple question) const {
    Row values = deform_tuple(question_type_, *question);
    StringInfo names = makeStringInfo();
    StringInfo texts = makeStringInfo();
    for (size_t i = 0; i < values.size(); i++) {
        const LookupLink::Part& part = *fields_[i].part;
        appendStringInfo(names, "%s%s", i > 0 ? ", " : "", part.field);
        appendStringInfo(texts, "%s%s", i > 0 ? ", " : "",
                         to_cstring(values[i].value, part.type.type));
    }
    return psprintf("(%s)=(%s)", names->data, texts->data);
}

} // namespace article_upsert
