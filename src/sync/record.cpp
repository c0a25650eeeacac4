// A row is one byte for each column, and then the values that are not NULL. A toasted value stays a
// pointer, which holds for as long as the snapshot of the calling query.
#include "sync/record.h"

namespace article_upsert {
namespace {

enum Presence : char {
    absent,
    null,
    present,
};

size_t size_of(Datum value, const Storage& storage) {
    return storage.length == -1 ? VARSIZE_ANY(DatumGetPointer(value))
                                : datumGetSize(value, false, storage.length);
}

} // namespace

void RecordWriter::put_bytes(const void* bytes, size_t size) {
    put(size);
    memcpy(extend(size), bytes, size);
}

char* RecordReader::get_bytes() {
    size_t size = get<size_t>();
    return skip(size);
}

void RecordWriter::put_string(const char* string) {
    put(static_cast<uint64>(string != nullptr));
    if (string != nullptr)
        put_bytes(string, strlen(string) + 1);
}

char* RecordReader::get_string() {
    return get<uint64>() != 0 ? get_bytes() : nullptr;
}

void RecordWriter::put_row(const Table& table, Row row, const ColumnSet& columns) {
    int presences = buffer_.len;
    memset(extend(table.width()), absent, table.width());

    for (int column : columns) {
        const Storage& storage = table.columns[column].storage;
        auto [value, is_null] = row[column];
        buffer_.data[presences + column] = is_null ? null : present;
        if (is_null)
            continue;
        if (storage.by_value) {
            put(value);
            continue;
        }
        // Such a value is a pointer to memory, which a record would outlive.
        if (storage.length == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(value)) &&
            !VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)))
            value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
        size_t size = size_of(value, storage);
        memcpy(extend(size), DatumGetPointer(value), size);
    }
}

inline NullableDatum RecordReader::get_value(const Storage& storage) {
    return value_of(storage.by_value
                        ? get<Datum>()
                        : PointerGetDatum(skip(size_of(PointerGetDatum(next_), storage))));
}

Row RecordReader::get_row(const Table& table, ColumnSet* columns) {
    Row row(ContextAllocator<NullableDatum>().allocate(table.width()), table.width());
    const char* presences = skip(row.size());

    for (int column = 0; column < std::ssize(row); column++) {
        const Storage& storage = table.columns[column].storage;
        if (presences[column] != absent && columns != nullptr)
            columns->add(column);
        row[column] = presences[column] == present ? get_value(storage) : null_value;
    }
    return row;
}

bool RecordReader::is_part_of(const Table& table, Row other, const ColumnSet& needed) {
    const char* presences = skip(other.size());
    for (int column : needed)
        if (presences[column] == absent)
            return false;

    const Column* described = table.columns.data();
    for (size_t column = 0; column < other.size(); column++) {
        const Storage& storage = described[column].storage;
        if (presences[column] == present ? !storage.same_image(get_value(storage), other[column])
                                         : presences[column] == null && !other[column].isnull)
            return false;
    }
    return true;
}

} // namespace article_upsert
