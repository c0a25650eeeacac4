#include "sync/matching.h"

#include "catalog/names.h"
#include "sync/key_sort.h"

namespace article_upsert {
namespace {

// In a sort, the tags of rows come first.
int32 row_tag(int32 row) {
    return row - max_sync_rows;
}

int32 row_of_tag(int32 tag) {
    return tag + max_sync_rows;
}

size_t count_rows(std::span<const int32> tags) {
    return std::lower_bound(tags.begin(), tags.end(), 0) - tags.begin();
}

} // namespace

Matching::Matching(SyncState& sync, Feed& feed, StoredRows& stored, const Difference& difference)
    : sync_(sync), feed_(feed), stored_(stored), difference_(difference),
      claimed_rows_(make_array(difference.inputs.size(), no_row)),
      is_spoken_for_(make_array(difference.rows.size(), false)),
      rows_in_scope_(difference.dropped_rows) {
    in_context(context_, [&] {
        inputs_ = make_array<InputState>(difference.inputs.size());
        rows_ = make_array<StoredState>(difference.rows.size(),
                                        {.is_within = sync.keys.within == no_key});
        matches_ = make_array<KeyMatches>(sync.request.keys().size());
        for (int key : feed.used_keys())
            matches_[key].first_row = make_array(inputs_.size(), no_row);
        group_by_keys();
    });

    for (int key : feed.used_keys())
        claim_rows(key);
    for (int key : feed.used_keys())
        if (!OidIsValid(sync.key(key).index) && is_contested(key))
            contested_keys_.add(key);
    if (sync.options.conflicts == Conflicts::first_key)
        displace_rows();
    order_keyless_inputs();
    find_missing_rows();

    Assert(input_order_.size() == std::ssize(inputs_));
    Assert(std::none_of(missing_rows_.begin(), missing_rows_.end(),
                        [&](int32 row) { return rows_[row].claiming_key != no_claim; }));
}

void Matching::group_by_keys() {
    KeySet keys = feed_.used_keys();
    int within = sync_.options.delete_missing && !rows_.empty() ? sync_.keys.within : no_key;
    if (within != no_key)
        keys.add(within);
    std::span<KeySort*> sorts = make_array<KeySort*>(sync_.keys.all.keys.size());
    for (int key : keys)
        sorts[key] = make<KeySort>(sync_.key(key), static_cast<size_t>(keys.size()));

    sync_.for_each_number(difference_.inputs.size(), "matching", [&](int32 number) {
        Input input = feed_.input_at(difference_.inputs[number]);
        inputs_[number].position = static_cast<int32>(input.position);
        inputs_[number].has_fault = input.fault != nullptr;
        for (int key : input.keyed.search.used)
            sorts[key]->add(input.keyed.search.parts, number);
    });
    sync_.for_each_number(difference_.rows.size(), "matching", [&](int32 number) {
        Row row = stored_.row_at(difference_.rows[number]).row;
        Row parts = sync_.make_parts();
        rows_[number].is_marked = sync_.request.soft_delete.is_marked(row);
        for (int key : keys)
            if (sync_.entry_of(key, row, parts))
                sorts[key]->add(parts, row_tag(number));
    });

    for (int key : feed_.used_keys())
        sorts[key]->for_each_group([&](Row /*unused*/, std::span<const int32> tags) {
            add_group(key, tags.subspan(count_rows(tags)), tags.first(count_rows(tags)));
        });
    if (within == no_key)
        return;
    feed_.for_each_within([&](Row parts) { sorts[within]->add(parts, 0); });
    sorts[within]->for_each_group([&](Row /*unused*/, std::span<const int32> tags) {
        for (int32 tag : tags.first(count_rows(tags)))
            rows_[row_of_tag(tag)].is_within = tags.back() >= 0;
    });
}

void Matching::add_group(int key, std::span<const int32> inputs, std::span<const int32> rows) {
    KeyMatches& matches = matches_[key];
    for (int32 input : inputs) {
        if (!std::exchange(inputs_[input].is_ordered, true))
            input_order_.push_back(input);
        if (!rows.empty())
            matches.first_row[input] = row_of_tag(rows.front());
    }
    if (inputs.size() > 1)
        add_duplicates(key, inputs);

    if (rows.size() > 1 && matches.next_row.empty())
        matches.next_row = in_context(context_, [&] { return make_array(rows_.size(), no_row); });
    for (size_t i = 0; i < rows.size(); i++) {
        int32 number = row_of_tag(rows[i]);
        StoredState& row = rows_[number];
        if (i + 1 < rows.size())
            matches.next_row[number] = row_of_tag(rows[i + 1]);
        row.is_matched = row.is_matched || !inputs.empty();
        if (!row.is_ordered && (!row.is_matched || sync_.options.conflicts == Conflicts::first_key))
            missing_rows_.push_back(number);
        row.is_ordered = true;
    }
}

// Returns the last of the inputs with the highest version. If the very last has a fault, its
// version is not known, and no other input may be written in its place.
int32 Matching::latest_of(std::span<const int32> inputs) {
    auto is_earlier = [&](int32 a, int32 b) { return inputs_[a].position < inputs_[b].position; };
    int32 latest = *std::max_element(inputs.begin(), inputs.end(), is_earlier);
    if (sync_.request.version.empty())
        return latest;

    sync_.for_each_number(static_cast<int32>(inputs.size()), "matching", [&](int32 i) {
        Input best = feed_.input_at(difference_.inputs[latest]);
        Input other = feed_.input_at(difference_.inputs[inputs[i]]);
        if (best.fault != nullptr || other.fault != nullptr)
            return;
        int order = compare_versions(sync_.request, other.keyed.input.row, best.keyed.input.row);
        if (order > 0 || (order == 0 && is_earlier(latest, inputs[i])))
            latest = inputs[i];
    });
    return latest;
}

void Matching::add_duplicates(int key, std::span<const int32> inputs) {
    if (sync_.options.duplicates == Duplicates::last) {
        int32 latest = latest_of(inputs);
        for (int32 input : inputs)
            inputs_[input].is_superseded |= input != latest;
        return;
    }

    std::span<int32> positions = make_array<int32>(inputs.size());
    for (size_t i = 0; i < inputs.size(); i++)
        positions[i] = inputs_[inputs[i]].position;
    DuplicateGroup group = {key, static_cast<int32>(inputs.size()), {}};
    std::partial_sort_copy(positions.begin(), positions.end(), group.first_positions.begin(),
                           group.first_positions.end());
    bool is_needed = false;
    for (int32 input : inputs) {
        if (inputs_[input].duplicates != no_duplicates)
            continue;
        inputs_[input].duplicates = duplicates_.size();
        is_needed = true;
    }
    if (is_needed)
        duplicates_.push_back(group);
}

// Without a unique index, many inputs and many rows can have one value. Those inputs are rejected
// or skipped whatever they match, and it is enough that the rows stay.
bool Matching::would_take_long(int32 input, const KeyMatches& matches) const {
    int32 first = matches.first_row[input];
    return first != no_row && matches.after(first) != no_row &&
           (inputs_[input].duplicates != no_duplicates || inputs_[input].is_superseded);
}

// An input that will be rejected claims its row too. Otherwise the input that takes over its old
// code, say, would find that row by the code and give it another id.
void Matching::claim_rows(int key) {
    const KeyMatches& matches = matches_[key];
    for (int32 number = 0; number < std::ssize(inputs_); number++) {
        CHECK_FOR_INTERRUPTS();
        InputState& input = inputs_[number];
        if (input.claiming_key != no_claim || input.is_superseded ||
            would_take_long(number, matches))
            continue;

        // Whoever has claimed a row by this same key is a duplicate, with an equal right to it.
        for (int32 row = matches.first_row[number]; row != no_row; row = matches.after(row)) {
            if (rows_[row].claiming_key != no_claim && rows_[row].claiming_key != key)
                continue;
            Assert(rows_[row].is_matched);
            rows_[row].claiming_key = input.claiming_key = static_cast<int8>(key);
            claimed_rows_[number] = row;
        }
    }
}

bool Matching::is_contested(int key) const {
    const KeyMatches& matches = matches_[key];
    for (int32 input = 0; input < std::ssize(inputs_); input++)
        if (int32 row = matches.first_row[input];
            row != no_row && (row != claimed_rows_[input] || matches.after(row) != no_row))
            return true;
    return false;
}

// New rows without a key get their ids in the order of the input.
void Matching::order_keyless_inputs() {
    int32 keyed = input_order_.size();
    for (int32 input = 0; input < std::ssize(inputs_); input++)
        if (!inputs_[input].is_ordered)
            input_order_.push_back(input);
    std::sort(input_order_.begin() + keyed, input_order_.end(), [&](int32 a, int32 b) {
        CHECK_FOR_INTERRUPTS();
        return inputs_[a].position < inputs_[b].position;
    });
}

bool Matching::displaces_rows(int32 input) const {
    const InputState& state = inputs_[input];
    return sync_.options.conflicts == Conflicts::first_key && state.claiming_key != no_claim &&
           !state.has_fault && state.duplicates == no_duplicates;
}

// An input that is rejected here may have meant any row that its keys match. One that is superseded
// has meant the row that it would have claimed.
std::span<bool> Matching::find_protected_rows() const {
    std::span<bool> is_protected = make_array(rows_.size(), false);
    std::span<bool> has_found_row = make_array(inputs_.size(), false);
    for (int key : feed_.used_keys()) {
        const KeyMatches& matches = matches_[key];
        std::span<bool> is_visited = make_array(rows_.size(), false);
        for (int32 number = 0; number < std::ssize(inputs_); number++) {
            CHECK_FOR_INTERRUPTS();
            const InputState& input = inputs_[number];
            int32 row = matches.first_row[number];
            if (row == no_row)
                continue;
            bool is_strongest = !std::exchange(has_found_row[number], true);
            if (input.has_fault || input.duplicates != no_duplicates ||
                (input.is_superseded && is_strongest))
                for (; row != no_row && !is_visited[row]; row = matches.after(row))
                    is_protected[row] = is_visited[row] = true;
        }
        pfree(is_visited.data());
    }
    return is_protected;
}

void Matching::displace_rows() {
    std::span<bool> is_protected = in_context(context_, [&] { return find_protected_rows(); });
    for (int32 input = 0; input < std::ssize(inputs_); input++) {
        CHECK_FOR_INTERRUPTS();
        for (int key : displaces_rows(input) ? feed_.used_keys() : KeySet()) {
            const KeyMatches& matches = matches_[key];
            for (int32 row = matches.first_row[input]; row != no_row; row = matches.after(row)) {
                if (rows_[row].claiming_key != no_claim)
                    continue;
                rows_[row].is_matched = is_protected[row];
                displacements_.push_back({input, row, key, why_it_stays(rows_[row])});
            }
        }
    }
}

std::span<const Displacement> Matching::displaced_by(int32 input) const {
    auto is_before = [](const Displacement& a, const Displacement& b) { return a.input < b.input; };
    auto [first, last] = std::equal_range(displacements_.begin(), displacements_.end(),
                                          Displacement{input, no_row, no_key}, is_before);
    return {first, last};
}

// Returns NULL for a row that is missing from the feed, and is to be deleted.
const char* Matching::why_it_stays(const StoredState& row) const {
    if (row.is_matched)
        return "an input that is not written matches it too";
    if (!sync_.options.delete_missing)
        return "option \"delete\" is false";
    if (!row.is_within)
        return "no input has its values for \"within\"";
    return row.is_marked ? "it is only marked as deleted" : nullptr;
}

// A row that a key matches stays even if nobody has claimed it, as that input is not written.
void Matching::find_missing_rows() {
    for (int32 number = 0; number < std::ssize(rows_); number++) {
        const StoredState& row = rows_[number];
        rows_in_scope_ += row.is_within && !row.is_marked;
        is_spoken_for_[number] = row.is_matched;
        if (!row.is_ordered)
            missing_rows_.push_back(number);
    }
    auto stays = [&](int32 number) { return why_it_stays(rows_[number]) != nullptr; };
    missing_rows_.truncate(static_cast<int32>(
        std::remove_if(missing_rows_.begin(), missing_rows_.end(), stays) - missing_rows_.begin()));
}

Match* Matching::matches_of(int32 input) const {
    Match* found = nullptr;
    for (int key : feed_.used_keys()) {
        const KeyMatches& matches = matches_[key];
        if (would_take_long(input, matches))
            continue;
        // Two rows of one key are enough to show a conflict.
        int count = 0;
        for (int32 row = matches.first_row[input]; row != no_row && count < 2;
             row = matches.after(row)) {
            int8 claim = rows_[row].claiming_key;
            bool is_its_own =
                row == claimed_rows_[input] || (claim == key && inputs_[input].claiming_key == key);
            if (!is_its_own && (claim != no_claim || displaces_rows(input)))
                continue;
            Match stored = stored_.row_at(difference_.rows[row]);
            add_match(found, {0, KeySet::of(key), stored.version, stored.row});
            count++;
        }
    }
    return found;
}

void Matching::refuse_duplicate(int32 input, const SearchKeys& search) const {
    if (inputs_[input].duplicates == no_duplicates)
        return;
    const DuplicateGroup& group = duplicates_[inputs_[input].duplicates];

    StringInfo list = makeStringInfo();
    int32 listed = std::min<int32>(group.count, max_listed_positions);
    for (int32 i = 0; i < listed; i++)
        appendStringInfo(list, "%s%d",
                         i == 0                 ? ""
                         : i + 1 == group.count ? " and "
                                                : ", ",
                         group.first_positions[i]);
    if (listed < group.count)
        appendStringInfo(list, " and %d more", group.count - listed);

    const char* key = search_label(sync_.table, sync_.key(group.key), search.parts);
    ereport(ERROR, errcode(errcode_duplicate_input),
            errmsg("several inputs have the same key of table \"%s\"", sync_.table.name),
            errdetail("Inputs %s have key %s.", list->data, key),
            errhint("Correct the input, or pass \"duplicates\": \"last\"."),
            error_table(sync_.table));
}

void Matching::release_matches() {
    duplicates_.release();
    MemoryContextDelete(context_);
}

} // namespace article_upsert
