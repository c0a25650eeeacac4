#pragma once

#include "pg/server.h"

namespace article_upsert {

// Both take an object as the patch, and as the document an object or NULL for an empty one.

// As in RFC 7396, objects merge at every depth, and a null deletes its key.
Datum merge_deep(Jsonb* document, Jsonb* patch);

// The patch's top-level keys replace the document's.
Datum merge_shallow(Jsonb* document, Jsonb* patch);

} // namespace article_upsert
