// Shorthand for the server's jsonb interface.
#pragma once

#include "pg/server.h"

namespace article_upsert {

inline JsonbValue json_string(std::string_view text) {
    JsonbValue value = {};
    value.type = jbvString;
    value.val.string.val = const_cast<char*>(text.data());
    value.val.string.len = static_cast<int>(text.size());
    return value;
}

inline std::string_view json_text(const JsonbValue& string) {
    return {string.val.string.val, static_cast<size_t>(string.val.string.len)};
}

// Returns the document as a value: a scalar, or a container that is left packed.
inline JsonbValue json_value(Jsonb* document) {
    JsonbValue value = {};
    if (!JsonbExtractScalar(&document->root, &value))
        JsonbToJsonbValue(document, &value);
    return value;
}

// Returns NULL unless the value is a packed object.
inline JsonbContainer* json_object(const JsonbValue& value) {
    bool is_object = value.type == jbvBinary && JsonContainerIsObject(value.val.binary.data);
    return is_object ? value.val.binary.data : nullptr;
}

// Returns NULL unless the value is a packed array.
inline JsonbContainer* json_array(const JsonbValue& value) {
    bool is_array = value.type == jbvBinary && JsonContainerIsArray(value.val.binary.data);
    return is_array ? value.val.binary.data : nullptr;
}

// The object may be NULL.
inline bool find_member(JsonbContainer* object, std::string_view key, JsonbValue* value) {
    return object != nullptr &&
           getKeyJsonValueFromContainer(object, key.data(), static_cast<int>(key.size()), value) !=
               nullptr;
}

// This is the hint for a string that was found where an object or array belongs.
inline constexpr const char* encoded_twice_hint =
    "The document may have been encoded twice. Serialize it only once.";

inline const char* json_type_name(JsonbValue value) {
    return JsonbTypeName(&value);
}

// Calls visit(key, value) for each member of an object, leaving nested containers packed.
template <typename Visit>
void for_each_member(JsonbContainer* object, Visit visit) {
    JsonbIterator* iterator = JsonbIteratorInit(object);
    JsonbValue key = {};
    JsonbValue value = {};
    JsonbIteratorToken token = WJB_DONE;
    while ((token = JsonbIteratorNext(&iterator, &key, true)) != WJB_DONE) {
        if (token != WJB_KEY)
            continue;
        CHECK_FOR_INTERRUPTS();
        JsonbIteratorNext(&iterator, &value, true);
        visit(json_text(key), value);
    }
}

template <typename Visit>
void for_each_element(JsonbContainer* array, Visit visit) {
    JsonbIterator* iterator = JsonbIteratorInit(array);
    JsonbValue element = {};
    JsonbIteratorToken token = WJB_DONE;
    while ((token = JsonbIteratorNext(&iterator, &element, true)) != WJB_DONE) {
        CHECK_FOR_INTERRUPTS();
        if (token == WJB_ELEM)
            visit(element);
    }
}

// In an option, a list of one may be written without brackets.
template <typename Visit>
void for_each_listed(const JsonbValue& list, Visit visit) {
    if (JsonbContainer* array = json_array(list))
        for_each_element(array, visit);
    else
        visit(list);
}

class JsonBuilder {
public:
    void begin_object() { push(WJB_BEGIN_OBJECT, nullptr); }
    void end_object() { push(WJB_END_OBJECT, nullptr); }
    void begin_array() { push(WJB_BEGIN_ARRAY, nullptr); }
    void end_array() { push(WJB_END_ARRAY, nullptr); }
    void element(JsonbValue value) { push(WJB_ELEM, &value); }

    // Adds a key whose value is the container that is begun next.
    void key(std::string_view name) {
        JsonbValue string = json_string(name);
        push(WJB_KEY, &string);
    }

    void member(std::string_view name, JsonbValue value) {
        key(name);
        push(WJB_VALUE, &value);
    }

    Datum finish() { return JsonbPGetDatum(JsonbValueToJsonb(last_)); }

private:
    void push(JsonbIteratorToken token, JsonbValue* value) {
        last_ = pushJsonbValue(&state_, token, value);
    }

    JsonbParseState* state_ = nullptr;
    JsonbValue* last_ = nullptr;
};

} // namespace article_upsert
