// Gives one column of the inputs the value that their natural key stands for.
//
// The rows are found, or made, by a batch on the referenced table. A "question" is one natural
// key, and its "answer" the row that it finds. Usually one batch answers the questions of many
// inputs in advance, and each input then only reads its answer.
#pragma once

#include "input/row_reader.h"
#include "related/links.h"
#include "pg/growing_array.h"
#include "related/reference_conversion.h"

namespace article_upsert {

class Lookup {
public:
    Lookup(Call& call, const LookupLink& link);

    int column() const { return link_.column; }
    Oid constraint() const { return link_.key.constraint; }

    // Returns the columns of the target whose values it needs.
    ColumnSet reads() const;

    // Notes the natural key of an input, for the next call of run_ahead.
    void ask(const RowReader& reader, const InputRow& input);
    void run_ahead();
    void forget();

    // Sets the column, unless the input leaves it out. An answer that has been found ahead counts
    // only if "may_use_answers". Errors that are the input's fault leave "failed_column" set.
    void complete(const RowReader& reader, InputRow& input, bool may_use_answers,
                  int& failed_column);

private:
    struct Field {
        const LookupLink::Part* part;
        int column; // of the target, if the field is written to one
        FieldConversion conversion;
    };

    // This is an entry of a hash table, whose key is the bytes of the natural key.
    struct Answer {
        std::string_view bytes;
        HeapTuple question;
        Row referenced; // the values for the foreign key's columns; empty if no row was found
        const ErrorData* error; // says why the row could not be made
    };

    class QuestionSource;

    // Returns nothing if the column is missing, and a NULL pointer if it is to be NULL.
    std::optional<HeapTuple> read_question(const RowReader& reader, const InputRow& input);
    FieldValue read_field(const Field& field, const RowReader& reader, const InputRow& input) const;
    Answer* find_answer(HeapTuple question, HASHACTION action, bool* is_known = nullptr);
    void answer(std::span<Answer* const> questions);
    NullableDatum value_from(const Answer& answer, const InputRow& input);

    const char* label_of(HeapTuple question) const;

    Call& call_;
    const Table& table_;
    const LookupLink& link_;
    Vector<Field> fields_;
    bool has_own_fields_ = false;
    TupleDesc question_type_;
    Vector<ReferenceConversion> conversions_; // for the columns of the foreign key

    MemoryContext context_ = make_small_context("article_upsert lookup"); // holds the answers
    HTAB* answers_ = nullptr;
    GrowingArray<Answer*> open_questions_;
};

} // namespace article_upsert
