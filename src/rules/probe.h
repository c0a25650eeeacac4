// Which keys take part for an input, and with which values.
#pragma once

#include "rules/decision.h"

namespace article_upsert {

// A key that is in neither set is one whose index would not hold the row.
struct Probe {
    KeySet sought;
    KeySet unknown; // the input says too little to compute them
    Row parts;      // of the sought keys; see Key::first_part
    Value distribution_value = null_value;
};

Probe make_probe(const Request& request, Evaluator& evaluator, const Incoming& input);

// The parts of these keys that are NULL, as only those of NULLS NOT DISTINCT indexes can be.
PartSet null_parts(const Request& request, const Probe& probe, const KeySet& keys);

// Refuses to insert a row that a rerun of the same input would insert again.
void require_findable(const Request& request, Evaluator& evaluator, const Incoming& input,
                      const Probe& probe);

// Whether an updated row has, in this key, just the values that were sought.
bool has_sought_values(const Request& request, Evaluator& evaluator, const Probe& probe,
                       const Key& key, Row updated);

} // namespace article_upsert
