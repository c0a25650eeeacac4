// These sources read their rows from a query.
#include "input/row_source.h"

#include "statements/sql_text.h"

namespace article_upsert {
namespace {

// A view can compute rows of any size, so each fetch is sized by the one before.
constexpr long first_fetch_rows = 8;
constexpr long max_fetch_rows = 128;
constexpr long fetch_bytes = long{4} * 1024 * 1024;

class CursorSource : public RowSource {
public:
    std::span<const RawRow> fetch() override {
        MemoryContext caller = CurrentMemoryContext;
        SPI_freetuptable(std::exchange(fetched_, nullptr));
        if (wanted_ == 0)
            return {};

        SPI_cursor_fetch(cursor_, true, wanted_);
        MemoryContextSwitchTo(caller);
        fetched_ = SPI_tuptable;
        auto count = static_cast<long>(SPI_processed);
        auto bytes = static_cast<long>(MemoryContextMemAllocated(fetched_->tuptabcxt, false));
        wanted_ = count < wanted_ ? 0 : std::clamp(count * fetch_bytes / bytes, 1L, max_fetch_rows);

        for (long i = 0; i < count; i++)
            rows_[i] = raw_row(*fetched_->vals[i]);
        return rows_.first(count);
    }

    void close() override {
        SPI_freetuptable(std::exchange(fetched_, nullptr));
        UnpinPortal(cursor_);
        SPI_cursor_close(cursor_);
    }

protected:
    void open_cursor(const char* query, std::span<Oid> types = {}, Datum* values = nullptr) {
        MemoryContext caller = CurrentMemoryContext;
        cursor_ =
            SPI_cursor_open_with_args(nullptr, query, static_cast<int>(types.size()), types.data(),
                                      values, nullptr, false, CURSOR_OPT_NO_SCROLL);
        // While it is open, no trigger can take away the toasted values that rows point to.
        PinPortal(cursor_);
        MemoryContextSwitchTo(caller);
        type_ = BlessTupleDesc(CreateTupleDescCopy(cursor_->tupDesc));
        rows_ = make_array<RawRow>(max_fetch_rows);
        fetched_ = nullptr;
        wanted_ = first_fetch_rows;
    }

    virtual RawRow raw_row(HeapTupleData& tuple) const { return RawRow::of(tuple, type_); }

    TupleDesc type_ = nullptr;

private:
    Portal cursor_ = nullptr;
    SPITupleTable* fetched_ = nullptr;
    std::span<RawRow> rows_;
    long wanted_ = 0; // how many rows to fetch next; 0 at the end
};

// Splitting the text first lets an element that jsonb cannot hold fail alone.
class JsonArray final : public CursorSource {
public:
    explicit JsonArray(text* array) : array_(PointerGetDatum(array)) {}

    void open() override {
        Oid type = JSONOID;
        open_cursor("SELECT pg_catalog.json_array_elements($1)", {&type, 1}, &array_);
    }

    RawRow keep(const RawRow& row) const override {
        return RawRow::of(DatumGetTextPCopy(PointerGetDatum(row.json_text)));
    }

private:
    RawRow raw_row(HeapTupleData& tuple) const override {
        bool is_null = false;
        return RawRow::of(DatumGetTextPP(heap_getattr(&tuple, 1, type_, &is_null)));
    }

    Datum array_;
};

class RelationRows final : public CursorSource {
public:
    RelationRows(Oid relation, Names order_by) : oid_(relation), order_by_(order_by) {}

    void open() override {
        Relation relation = try_relation_open(oid_, AccessShareLock);
        if (relation == nullptr)
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                    errmsg("relation with OID %u does not exist", oid_));

        constexpr std::array readable = {RELKIND_RELATION, RELKIND_PARTITIONED_TABLE, RELKIND_VIEW,
                                         RELKIND_MATVIEW, RELKIND_FOREIGN_TABLE};
        if (std::count(readable.begin(), readable.end(), relation->rd_rel->relkind) == 0)
            ereport(
                ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("source \"%s\" is not a table or view", RelationGetRelationName(relation)));
        open_cursor(query(relation));
        // The cursor keeps open what it reads, and it may outlast the current subtransaction.
        relation_close(relation, NoLock);
    }

    RawRow keep(const RawRow& row) const override {
        HeapTupleData tuple = row.tuple.data;
        return RawRow::of(*heap_copytuple(&tuple), type_);
    }

    TupleDesc row_type() const override { return type_; }
    const char* label() const override { return "the source"; }

private:
    // SELECT s.* FROM public.staging AS s ORDER BY s.line
    const char* query(Relation relation) const {
        StringInfo query = makeStringInfo();
        appendStringInfo(query, "SELECT s.* FROM %s AS s", qualified_name(oid_));
        for (const char* separator = " ORDER BY"; const char* name : order_by_) {
            if (SPI_fnumber(RelationGetDescr(relation), name) <= 0)
                ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                        errmsg("column \"%s\" of source \"%s\" does not exist", name,
                               RelationGetRelationName(relation)),
                        errhint("order_by takes the name of one column, without quotes or a "
                                "direction."));
            appendStringInfo(query, "%s s.%s", std::exchange(separator, ","),
                             quote_identifier(name));
        }
        return query->data;
    }

    Oid oid_;
    Names order_by_;
};

} // namespace

RowSource* json_array_source(text* array) {
    return make<JsonArray>(array);
}

RowSource* relation_source(Oid relation, Names order_by) {
    return make<RelationRows>(relation, order_by);
}

} // namespace article_upsert
