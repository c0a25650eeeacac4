#include "input/source_rows.h"

#include "catalog/names.h"
#include "input/conversion.h"
#include "input/convert_columns.h"
#include "statements/sql_text.h"

namespace article_upsert {
namespace {

Relation open_source(Oid source) {
    Relation relation = try_relation_open(source, AccessShareLock);
    if (relation == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation with OID %u does not exist", source));

    constexpr std::array readable = {RELKIND_RELATION, RELKIND_PARTITIONED_TABLE, RELKIND_VIEW,
                                     RELKIND_MATVIEW, RELKIND_FOREIGN_TABLE};
    if (std::count(readable.begin(), readable.end(), relation->rd_rel->relkind) == 0)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("source \"%s\" is not a table or view", RelationGetRelationName(relation)));
    return relation;
}

// A query for the source's columns that carry data. Adds the target's for each to "columns".
const char* source_query(const Table& target, Relation source, const char* order_by,
                         Vector<int>& columns) {
    StringInfo query = makeStringInfo();
    appendStringInfoString(query, "SELECT");
    bool has_order_column = false;

    for (int i = 0; i < RelationGetNumberOfAttributes(source); i++) {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(source), i);
        if (attribute->attisdropped)
            continue;
        const char* name = NameStr(attribute->attname);
        bool gives_order = order_by != nullptr && strcmp(name, order_by) == 0;
        has_order_column |= gives_order;
        if (gives_order && find_column(target, name) == no_column)
            continue;

        appendStringInfo(query, "%s s.%s", columns.empty() ? "" : ",", quote_identifier(name));
        columns.push_back(require_column(target, name, "the source"));
    }

    appendStringInfo(query, " FROM %s AS s", qualified_name(RelationGetRelid(source)));
    if (has_order_column)
        appendStringInfo(query, " ORDER BY s.%s", quote_identifier(order_by));
    return query->data;
}

void require_order_column(Relation source, const char* order_by) {
    if (order_by != nullptr && SPI_fnumber(RelationGetDescr(source), order_by) <= 0)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("column \"%s\" of source \"%s\" does not exist", order_by,
                       RelationGetRelationName(source)),
                errhint("order_by takes the name of one column, without quotes or a direction."));
}

// Types the rows of the query as the target's.
class RowConverter {
public:
    RowConverter(Call& call, std::span<const int> columns, TupleDesc type, bool skip_nulls)
        : call_(call), type_(type), skip_nulls_(skip_nulls),
          values_(make_array<Datum>(columns.size())), nulls_(make_array<bool>(columns.size())),
          columns_(columns), conversions_(make_array<Conversion*>(call.table.width())) {
        for (int i = 0; int column : columns) {
            Form_pg_attribute source = TupleDescAttr(type, i++);
            SqlType target = call.request.type_of_input(column);
            conversions_[column] =
                make<Conversion>(call.table.column_name(column),
                                 SqlType{source->atttypid, source->atttypmod}, target);
            all_.add(column);
        }
    }

    InputRow convert(HeapTuple tuple) {
        heap_deform_tuple(heap_copytuple(tuple), type_, values_.data(), nulls_.data());

        Row row = make_null_row(call_.table.width());
        ColumnSet* given = skip_nulls_ ? make<ColumnSet>() : &all_;
        for (size_t i = 0; i < columns_.size(); i++) {
            row[columns_[i]] = {values_[i], nulls_[i]};
            if (skip_nulls_ && !nulls_[i])
                given->add(columns_[i]);
        }
        convert_columns(call_, *given,
                        [&](int column) { row[column] = (*conversions_[column])(row[column]); });
        return {row, given};
    }

private:
    Call& call_;
    TupleDesc type_;
    bool skip_nulls_;
    std::span<Datum> values_;
    std::span<bool> nulls_;
    std::span<const int> columns_;       // the target's, for each of the query's
    std::span<Conversion*> conversions_; // by the target's columns
    ColumnSet all_;
};

} // namespace

void offer_source_rows(Call& call, const SourceSpec& spec, RowSink sink) {
    MemoryContext context = CurrentMemoryContext;
    Relation source = open_source(spec.relation);
    require_order_column(source, spec.order_by);

    Vector<int> columns;
    const char* query = source_query(call.table, source, spec.order_by, columns);
    Portal cursor = SPI_cursor_open_with_args(nullptr, query, 0, nullptr, nullptr, nullptr, false,
                                              CURSOR_OPT_NO_SCROLL);
    // While it is open, no trigger can take away the toasted values that rows point to.
    PinPortal(cursor);
    MemoryContextSwitchTo(context);
    RowConverter converter(call, elements(columns), cursor->tupDesc, spec.skip_nulls);

    for (size_t count = rows_per_offer; count == rows_per_offer;) {
        SPI_cursor_fetch(cursor, true, rows_per_offer);
        MemoryContextSwitchTo(context);
        SPITupleTable* fetched = SPI_tuptable;
        count = SPI_processed;
        sink(
            count, [&](size_t i) { return converter.convert(fetched->vals[i]); },
            count < rows_per_offer);
        SPI_freetuptable(fetched);
    }

    UnpinPortal(cursor);
    SPI_cursor_close(cursor);
    relation_close(source, NoLock);
}

} // namespace article_upsert
