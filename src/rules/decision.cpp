#include "rules/decision.h"

#include "catalog/names.h"
#include "pg/json.h"
#include "rules/json_merge.h"

namespace article_upsert {
namespace {

void check_patch(const Table& table, int column, Value patch) {
    Jsonb* json = patch.isnull ? nullptr : DatumGetJsonbP(patch.value);
    if (json != nullptr && JB_ROOT_IS_OBJECT(json))
        return;

    JsonbValue value = json != nullptr ? json_value(json) : JsonbValue{};
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("patch for column \"%s\" must be a JSON object, not a JSON %s",
                   table.column_name(column), json_type_name(value)),
            value.type == jbvString
                ? errhint("The object may have been encoded twice. Pass it without quotes.")
                : errhint("To keep the stored document, leave the field out or use skip_nulls."));
}

// NULL for an empty document. "stored" is NULL if the value is the column's default.
Jsonb* document_to_patch(const Table& table, int column, Value document, const Match* stored) {
    if (document.isnull)
        return nullptr;
    Jsonb* json = DatumGetJsonbP(document.value);
    if (JB_ROOT_IS_OBJECT(json))
        return json;
    JsonbValue value = json_value(json);
    if (value.type == jbvNull)
        return nullptr;

    const char* holder =
        stored != nullptr ? psprintf("Row %s holds", row_label(table, *stored)) : "Its default is";
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("cannot merge into column \"%s\" of table \"%s\"", table.column_name(column),
                   table.name),
            errdetail("%s a JSON %s, not an object.", holder, json_type_name(value)),
            errhint("Merging would lose that value. Replace it with an object first; a string is "
                    "often a document that was encoded twice."),
            error_table(table));
}

Value patched(const Request& request, const InputRow& input, int column, Value document,
              const Match* stored) {
    auto merge = request.deep_merged.has(column) ? merge_deep : merge_shallow;
    return value_of(merge(document_to_patch(request.table, column, document, stored),
                          DatumGetJsonbP(input.row[column].value)));
}

Value touch_value(const Request& request, Evaluator& evaluator, const InputRow& input, int column) {
    if (!input.row[column].isnull)
        return input.row[column];
    if (request.touch_values[column] == nullptr)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("cannot set column \"%s\" to now()", request.table.column_name(column)),
                errdetail("It is in touch, and its type is %s.",
                          format_type_be(request.table.columns[column].type)),
                errhint("Give the column a value in the input."));
    return evaluator.evaluate(request.touch_values[column]);
}

void check_set_once(const Request& request, const InputRow& input, const Match& stored) {
    const Table& table = request.table;
    for (int column : request.set_once) {
        if (!input.given->has(column) || stored.row[column].isnull ||
            table.columns[column].storage.same_image(stored.row[column], input.row[column]))
            continue;

        const char* row = row_label(table, stored);
        ereport(ERROR, errcode(errcode_set_once_violation),
                errmsg("cannot change column \"%s\" of table \"%s\" once it is set",
                       table.column_name(column), table.name),
                errdetail("Column \"%s\" of row %s already has another value.",
                          table.column_name(column), row),
                error_table(table),
                err_generic_string(PG_DIAG_COLUMN_NAME, table.column_name(column)));
    }
}

bool is_stale(const Request& request, const InputRow& input, Row stored) {
    int column = request.version;
    if (column == no_column || stored[column].isnull)
        return false;
    return DatumGetInt32(OidFunctionCall2Coll(request.version_order,
                                              request.table.columns[column].collation,
                                              input.row[column].value, stored[column].value)) < 0;
}

} // namespace

void check_input(const Request& request, const InputRow& input) {
    const Table& table = request.table;
    if (input.given->overlaps(table.generated))
        ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
                errmsg("cannot give a value for generated column \"%s\"",
                       table.column_name((*input.given & table.generated).first())),
                errhint("Leave it out of the input."));

    if (request.version != no_column && input.row[request.version].isnull)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("input has no value for version column \"%s\"",
                       table.column_name(request.version)));

    for (int column : request.merged)
        if (input.given->has(column))
            check_patch(table, column, input.row[column]);
}

Value value_on_insert(const Request& request, Evaluator& evaluator, const InputRow& input,
                      int column) {
    if (request.touched.has(column))
        return touch_value(request, evaluator, input, column);
    bool is_given = input.given->has(column);
    if (is_given && !request.merged.has(column))
        return input.row[column];

    Expr* expression = request.table.columns[column].default_value;
    Value initial = expression != nullptr ? evaluator.evaluate(expression) : null_value;
    return is_given ? patched(request, input, column, initial, nullptr) : initial;
}

Decision decide_insert(const Request& request, Evaluator& evaluator, const InputRow& input) {
    // The server's own hint would ask for a clause that no caller can write.
    if (const Table& table = request.table; input.given->overlaps(table.always_identity))
        ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
                errmsg("cannot insert a value into identity column \"%s\"",
                       table.column_name((*input.given & table.always_identity).first())),
                errdetail("No row matches, and the column is GENERATED ALWAYS."),
                errhint("Leave the field out of new rows, or use skip_nulls if it is null."));

    Decision decision = {Action::inserted, *input.given | request.touched, input.row};
    if (request.merged.empty() && request.touched.empty())
        return decision;

    decision.row = copy_row(input.row);
    for (int column : decision.written)
        decision.row[column] = value_on_insert(request, evaluator, input, column);
    return decision;
}

Decision decide_update(const Request& request, Evaluator& evaluator, const InputRow& input,
                       const Match& stored) {
    check_set_once(request, input, stored);
    Decision decision = {Action::stale, {}, stored.row};
    if (is_stale(request, input, stored.row))
        return decision;

    auto write = [&](int column, Value value) {
        if (decision.written.empty())
            decision.row = copy_row(stored.row);
        decision.written.add(column);
        decision.row[column] = value;
    };

    for (int column : *input.given) {
        if (request.kept.has(column) || request.touched.has(column))
            continue;
        Value old = stored.row[column];
        Value value = request.merged.has(column) ? patched(request, input, column, old, &stored)
                                                 : input.row[column];
        if (!request.table.columns[column].storage.same_image(old, value))
            write(column, value);
    }

    decision.action = decision.written.empty() ? Action::unchanged : Action::updated;
    if (decision.action == Action::updated)
        for (int column : request.touched)
            write(column, touch_value(request, evaluator, input, column));
    return decision;
}

bool may_change(const Request& request, const InputRow& input, Row stored,
                const ColumnSet& columns) {
    for (int column : columns)
        if (input.given->has(column) && !request.kept.has(column) &&
            !request.table.columns[column].storage.same_image(stored[column], input.row[column]))
            return true;
    return false;
}

} // namespace article_upsert
