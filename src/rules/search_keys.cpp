#include "rules/search_keys.h"

#include "catalog/names.h"

namespace article_upsert {
namespace {

// Returns whether an insert would draw the default of one of the sources that is also among the
// others.
bool needs_default(const Request& request, const InputRow& input, const ColumnSet& sources,
                   const ColumnSet& among) {
    return sources.overlaps(among) &&
           ((sources - *input.given) | (sources & request.inserted_over_default)).overlaps(among);
}

// This is the row that an insert would make, computed as far as it is looked at.
class NewRow {
public:
    NewRow(const Request& request, Evaluator& evaluator, const InputRow& input)
        : request_(request), table_(request.table), evaluator_(evaluator), input_(input) {}

    bool is_given(int column) const {
        return input_.given->has(column) && !request_.computed_on_insert.has(column);
    }

    bool needs_volatile_default(const ColumnSet& sources) const {
        return needs_default(request_, input_, sources, table_.with_volatile_default);
    }

    NullableDatum part(const KeyPart& part) {
        bool is_plain = part.column != no_column && is_given(part.column);
        return is_plain ? input_.row[part.column] : evaluate(part.expression);
    }

    bool satisfies(const Condition& condition) {
        NullableDatum result = evaluate(condition.expression);
        return !result.isnull && DatumGetBool(result.value);
    }

private:
    NullableDatum evaluate(Expr* expression) {
        if (row_.empty())
            row_ = make_null_row(table_.width());
        for (int column : columns_read_by(expression) - known_) {
            if (known_.has(column))
                continue;
            row_[column] = table_.generated.has(column)
                               ? evaluate(table_.columns[column].default_value)
                               : value_on_insert(request_, evaluator_, input_, column);
            known_.add(column);
        }
        return IsA(expression, Var) && castNode(Var, expression)->varattno > 0
                   ? row_[castNode(Var, expression)->varattno - 1]
                   : evaluator_.evaluate(expression, row_);
    }

    const Request& request_;
    const Table& table_;
    Evaluator& evaluator_;
    const InputRow& input_;
    Row row_;
    ColumnSet known_;
};

// A batch hashes and compares a value many times, and must count its real size.
NullableDatum detoasted(const KeyPart& part, NullableDatum value) {
    return value.isnull || part.storage.length != -1
               ? value
               : value_of(PointerGetDatum(PG_DETOAST_DATUM_PACKED(value.value)));
}

// Returns false if a NULL among the parts makes the key match nothing.
template <typename Compute>
bool fill_parts(const Key& key, Row parts, Compute compute) {
    for (int number = key.first_part; const KeyPart& part : key.parts) {
        NullableDatum value = parts[number++] = detoasted(part, compute(part));
        if (value.isnull && !key.nulls_not_distinct)
            return false;
    }
    return true;
}

// The predicate comes first, as it may guard an expression against values that it cannot take.
// An input that cannot be inserted need not satisfy it: it may be about to move its row out.
bool compute_key(const Request& request, const Key& key, const InputRow& input, NewRow& row,
                 Row parts) {
    for (const Condition& condition : key.predicate)
        if (request.inserts && input.given->includes(condition.sources) &&
            !row.needs_volatile_default(condition.sources) && !row.satisfies(condition))
            return false;
    return fill_parts(key, parts, [&](const KeyPart& part) { return row.part(part); });
}

bool index_would_hold(const Key& key, NewRow& row) {
    return std::all_of(key.predicate.begin(), key.predicate.end(), [&](const Condition& condition) {
        return row.needs_volatile_default(condition.sources) || row.satisfies(condition);
    });
}

// A form may well send "id": null for a new row.
bool gives_null_for_generated_id(const Table& table, const Key& key, const InputRow& input) {
    for (int column : key.sources& table.with_volatile_default)
        if (input.given->has(column) && input.row[column].isnull)
            return true;
    return false;
}

// Returns whether the input gives a NULL that the key's index could be made to find.
bool gives_storable_null(const Table& table, const Key& key, const InputRow& input) {
    bool gives_null = false;
    for (int column : key.sources) {
        if (input.row[column].isnull && table.columns[column].not_null)
            return false;
        gives_null |= input.row[column].isnull && input.given->has(column);
    }
    return gives_null && OidIsValid(key.index) && !key.nulls_not_distinct;
}

const char* unfindable_hint(const Request& request, const InputRow& input, const SearchKeys& search,
                            NewRow& row) {
    const Table& table = request.table;
    for (int number = 0; const Key& key : request.keys()) {
        if (search.unknown.has(number++))
            continue;
        for (const Condition& condition : key.predicate)
            if (!row.needs_volatile_default(condition.sources) && !row.satisfies(condition))
                return psprintf("Index \"%s\" holds only rows where %s. Give a key that covers the "
                                "new row too.",
                                key.name,
                                deparse_expression(reinterpret_cast<Node*>(condition.expression),
                                                   deparse_context_for(table.name, table.oid),
                                                   false, false));
    }
    if (request.sync != nullptr && asks_for_fresh_key(request, input))
        return "Give a value for every column of at least one key. If an input without a key is a "
               "new row, pass \"keyless\": \"insert\".";
    for (const Key& key : request.keys())
        if (gives_null_for_generated_id(table, key, input))
            return "Give a value for every column of at least one key. To have the table generate "
                   "one, leave the field out or use skip_nulls.";
    for (const Key& key : request.keys())
        if (gives_storable_null(table, key, input))
            return psprintf("Give a value for every column of at least one key. If a null should "
                            "match a null, create index \"%s\" with NULLS NOT DISTINCT (PostgreSQL "
                            "15 or later).",
                            key.name);
    return "Give a value for every column of at least one key.";
}

Row with_generated_columns(const Table& table, Evaluator& evaluator, const Key& key, Row row) {
    if (!key.reach.overlaps(table.generated))
        return row;
    Row whole = copy_row(row);
    for (int column : key.reach& table.generated)
        whole[column] = evaluator.evaluate(table.columns[column].default_value, whole);
    return whole;
}

NullableDatum part_of_row(Evaluator& evaluator, const KeyPart& part, Row row) {
    return part.column != no_column ? row[part.column] : evaluator.evaluate(part.expression, row);
}

} // namespace

SearchKeys make_search_keys(const Request& request, Evaluator& evaluator, const InputRow& input,
                            const KeySet& left_out) {
    NewRow row(request, evaluator, input);
    SearchKeys search = {{}, {}, make_null_row(request.choice.part_count)};

    for (int number = 0; const Key& key : request.keys()) {
        // Most keys are given whole, and need neither defaults nor expressions.
        if (key.is_plain && !left_out.has(number) && input.given->includes(key.columns) &&
            !key.columns.overlaps(request.computed_on_insert)) {
            if (fill_parts(key, search.parts,
                           [&](const KeyPart& part) { return input.row[part.column]; }))
                search.used.add(number);
            number++;
            continue;
        }
        if (left_out.has(number) || !key.sources.overlaps(*input.given) ||
            row.needs_volatile_default(key.sources))
            search.unknown.add(number);
        else if (compute_key(request, key, input, row, search.parts))
            search.used.add(number);
        search.may_go_stale |=
            needs_default(request, input, key.sources, request.table.with_querying_default);
        number++;
    }
    if (request.scope_key != no_key)
        fill_parts(request.searchable_keys()[request.scope_key], search.parts,
                   [&](const KeyPart& part) { return input.row[part.column]; });
    return search;
}

bool entry_of_new_row(const Request& request, Evaluator& evaluator, const InputRow& input,
                      const Key& key, Row parts) {
    NewRow row(request, evaluator, input);
    return !row.needs_volatile_default(key.reach) && index_would_hold(key, row) &&
           fill_parts(key, parts, [&](const KeyPart& part) { return row.part(part); });
}

NullableDatum value_in_new_row(const Request& request, Evaluator& evaluator, const InputRow& input,
                               const KeyPart& part) {
    NewRow row(request, evaluator, input);
    return row.needs_volatile_default(columns_read_by(part.expression)) ? null_value
                                                                        : row.part(part);
}

PartSet null_parts(const Request& request, const SearchKeys& search, const KeySet& keys) {
    PartSet parts;
    std::span<const Key> all = request.searchable_keys();
    for (int number : request.scope_key != no_key ? compared_keys(all, keys) : keys) {
        const Key& key = all[number];
        if (!key.nulls_not_distinct)
            continue;
        for (int part = key.first_part; part < key.end_part(); part++)
            if (search.parts[part].isnull)
                parts.add(part);
    }
    return parts;
}

void require_findable(const Request& request, Evaluator& evaluator, const InputRow& input,
                      const SearchKeys& search) {
    NewRow row(request, evaluator, input);
    for (int number : search.used)
        if (index_would_hold(request.keys()[number], row))
            return;
    if (!asks_for_fresh_key(request, input))
        report_unfindable(request, evaluator, input, search);
}

bool asks_for_fresh_key(const Request& request, const InputRow& input) {
    bool is_fresh = false;
    for (const Key& key : request.keys()) {
        for (int column : key.sources)
            if (!input.row[column].isnull && !request.selecting.has(column))
                return false;
        is_fresh |= needs_default(request, input, key.sources, request.table.with_volatile_default);
    }
    return is_fresh;
}

void report_unfindable(const Request& request, Evaluator& evaluator, const InputRow& input,
                       const SearchKeys& search) {
    NewRow row(request, evaluator, input);
    const char* hint = unfindable_hint(request, input, search, row);
    StringInfo keys = makeStringInfo();
    for (const Key& key : request.keys())
        appendStringInfo(keys, "%s(%s)", keys->len > 0 ? ", " : "", key_label(request.table, key));
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
            errmsg("no key would find the new row of table \"%s\" again", request.table.name),
            errdetail("Each key is missing, holds a null, or has a partial index that leaves the "
                      "row out: %s.",
                      keys->data),
            errhint("%s", hint), error_table(request.table));
}

bool is_same_search(const Request& request, const SearchKeys& a, const SearchKeys& b) {
    for (int number : a.used) {
        const Key& key = request.keys()[number];
        for (int i = key.first_part; i < key.end_part(); i++)
            if (!key.parts[i - key.first_part].storage.same_image(a.parts[i], b.parts[i]))
                return false;
    }
    return a.used == b.used;
}

bool has_searched_values(const Request& request, Evaluator& evaluator, const SearchKeys& search,
                         const Key& key, Row row) {
    row = with_generated_columns(request.table, evaluator, key, row);
    for (int number = key.first_part; const KeyPart& part : key.parts)
        if (!part.storage.same_image(part_of_row(evaluator, part, row), search.parts[number++]))
            return false;
    return true;
}

bool entry_of_row(const Request& request, Evaluator& evaluator, const Key& key, Row row,
                  Row parts) {
    row = with_generated_columns(request.table, evaluator, key, row);
    for (const Condition& condition : key.predicate)
        if (NullableDatum holds = evaluator.evaluate(condition.expression, row);
            holds.isnull || !DatumGetBool(holds.value))
            return false;
    return fill_parts(key, parts,
                      [&](const KeyPart& part) { return part_of_row(evaluator, part, row); });
}

bool can_be_found(const Request& request, Evaluator& evaluator, const Key& key, Row row) {
    return entry_of_row(request, evaluator, key, row, make_null_row(key.end_part()));
}

} // namespace article_upsert
