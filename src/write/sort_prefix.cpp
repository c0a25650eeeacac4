#include "write/sort_prefix.h"

namespace article_upsert {
namespace {

bool is_integer(const KeyPart& part) {
    Oid type = part.base.type;
    return part.operator_family == INTEGER_BTREE_FAM_OID &&
           (type == INT2OID || type == INT4OID || type == INT8OID);
}

uint64 integer_prefix(Datum value, int length) {
    int64 number = length == sizeof(int64)   ? DatumGetInt64(value)
                   : length == sizeof(int32) ? DatumGetInt32(value)
                                             : DatumGetInt16(value);
    return static_cast<uint64>(number) ^ (uint64{1} << 63);
}

uint64 bytes_prefix(std::string_view bytes) {
    uint64 prefix = 0;
    for (size_t i = 0; i < sizeof(prefix); i++)
        prefix = prefix << 8 | (i < bytes.size() ? static_cast<uint8>(bytes[i]) : 0);
    return prefix;
}

bool is_toasted(NullableDatum text) {
    const char* pointer = DatumGetPointer(text.value);
    return VARATT_IS_EXTERNAL(pointer) || VARATT_IS_COMPRESSED(pointer);
}

std::string_view bytes_of(NullableDatum text) {
    char* pointer = DatumGetPointer(text.value);
    return {VARDATA_ANY(pointer), VARSIZE_ANY_EXHDR(pointer)};
}

// Keys often begin alike, as URLs do, so the bytes that all have in common are left out.
void fill_text_prefixes(std::span<const NullableDatum> texts, std::span<uint64> prefixes) {
    std::string_view common = bytes_of(texts.front());
    for (NullableDatum text : texts) {
        CHECK_FOR_INTERRUPTS();
        if (std::string_view bytes = bytes_of(text); !bytes.starts_with(common))
            common = {
                common.begin(),
                std::mismatch(common.begin(), common.end(), bytes.begin(), bytes.end()).first};
    }
    for (size_t i = 0; i < texts.size(); i++) {
        std::string_view rest = bytes_of(texts[i]);
        rest.remove_prefix(common.size());
        prefixes[i] = bytes_prefix(rest);
    }
}

} // namespace

std::span<uint64> sort_prefixes(const KeyPart& part, std::span<const NullableDatum> values) {
    std::span<uint64> prefixes = make_array<uint64>(values.size());
    if (values.empty() ||
        std::any_of(values.begin(), values.end(), [](NullableDatum value) { return value.isnull; }))
        return prefixes;

    if (is_integer(part)) {
        for (size_t i = 0; i < values.size(); i++)
            prefixes[i] = integer_prefix(values[i].value, part.storage.length);
    } else if (part.operator_family == TEXT_BTREE_FAM_OID && part.operand_type == TEXTOID &&
               std::none_of(values.begin(), values.end(), is_toasted)) {
        fill_text_prefixes(values, prefixes);
    }
    return prefixes;
}

} // namespace article_upsert
