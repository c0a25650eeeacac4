// Above each builder is the SQL that it writes, shortened: "tab" stands for the table with its
// alias, "key_0" for the condition of the first key, and "..." for the columns that are read.
#include "statements/sql_text.h"

namespace article_upsert {
namespace {

using Role = Field::Role;

class SqlWriter {
public:
    explicit SqlWriter(Statement& statement)
        : statement_(statement), table_(*statement.table), kind_(statement.kind) {}

    const char* write() {
        switch (kind_.command) {
        case Command::exists:
            return exists();
        case Command::look_up:
            return kind_.for_set ? for_each_input(&SqlWriter::look_up) : look_up();
        case Command::look_up_by_first_key:
            return for_each_input(&SqlWriter::look_up_by_first_key);
        case Command::scan:
            return kind_.for_set ? for_each_input(&SqlWriter::scan) : scan();
        case Command::lock_skip_locked:
        case Command::lock_no_key_update:
        case Command::lock_for_update:
            return kind_.for_set ? for_each_input(&SqlWriter::lock) : lock();
        case Command::insert:
            return insert("");
        case Command::insert_do_nothing:
            return insert(" ON CONFLICT DO NOTHING");
        case Command::update:
            return update();
        case Command::delete_row:
            return delete_row();
        }
        pg_unreachable();
    }

private:
    class Joined {
    public:
        explicit Joined(const char* separator = ", ") : separator_(separator) {}
        const char* text() const { return text_->data; }
        bool empty() const { return text_->len == 0; }
        void add(const char* item) {
            appendStringInfo(text_, "%s%s", empty() ? "" : separator_, item);
        }

    private:
        const char* separator_;
        StringInfo text_ = makeStringInfo();
    };

    // SELECT FROM tab WHERE key_0 UNION ALL SELECT FROM tab WHERE key_1
    const char* exists() {
        Joined branches(" UNION ALL ");
        for (int key : kind_.keys)
            branches.add(psprintf("SELECT FROM %s WHERE %s", target(), matches(KeySet::of(key))));
        return branches.text();
    }

    // (SELECT 0, ctid, ... FROM tab WHERE key_0)
    // UNION ALL (SELECT 1, ctid, ... FROM tab WHERE key_1)
    //
    // All keys need one snapshot. Between two statements, another transaction could move the
    // second key from the row just found to another row, and we would report a conflict that no
    // state of the table ever had. Where a key can match many rows, two are enough to show that.
    const char* look_up() {
        output(Role::key_number, 0, {INT4OID, -1});
        const char* row = stored_row();

        Joined branches(" UNION ALL ");
        for (int key : kind_.keys)
            branches.add(psprintf("(SELECT %d, %s FROM %s WHERE %s%s)", key, row, target(),
                                  matches(KeySet::of(key)),
                                  statement_.keys[key].finds_one_row ? "" : " LIMIT 2"));
        return branches.text();
    }

    // SELECT key_1 AND key_2, ctid, xmin, ... FROM tab WHERE key_0 OFFSET 0
    //
    // OFFSET keeps the planner from flattening the subquery that this becomes.
    const char* look_up_by_first_key() {
        int key = kind_.keys.first();
        output(Role::matches_all_keys, 0, {BOOLOID, -1});
        const char* row = stored_row();
        const char* other_keys = matches(kind_.keys - KeySet::of(key));
        return psprintf("SELECT %s, %s FROM %s WHERE %s %s", other_keys, row, target(),
                        matches(KeySet::of(key)),
                        statement_.keys[key].finds_one_row ? "OFFSET 0" : "LIMIT 2");
    }

    // SELECT ctid, xmin, ... FROM tab WHERE key_2 [OFFSET 0]
    const char* scan() {
        const char* row = stored_row();
        return psprintf("SELECT %s FROM %s WHERE %s%s", row, target(), matches(kind_.keys),
                        kind_.for_set ? " OFFSET 0" : "");
    }

    // SELECT ctid, ... FROM tab WHERE [ctid = $1 AND] key_0 AND key_1 FOR [NO KEY] UPDATE
    const char* lock() {
        const char* row = stored_row();
        return psprintf("SELECT %s FROM %s WHERE %s FOR %s%s", row, target(),
                        kind_.at_ctid ? is_given_row() : matches(kind_.keys),
                        kind_.command == Command::lock_for_update ? "UPDATE" : "NO KEY UPDATE",
                        kind_.command == Command::lock_skip_locked ? " SKIP LOCKED" : "");
    }

    // SELECT i.p1, f.* FROM incoming AS i, LATERAL (query) AS f
    //
    // LATERAL leaves the planner no choice but to run the query once for each input, in order.
    const char* for_each_input(const char* (SqlWriter::*write_query)()) {
        const char* position = returned_position();
        const char* query = (this->*write_query)();
        return psprintf("SELECT %s, f.* FROM %s, LATERAL (%s) AS f", position, set(), query);
    }

    // INSERT INTO tab (a, b) VALUES ($1, $2) [ON CONFLICT DO NOTHING] RETURNING ...
    // INSERT INTO tab (a, b) SELECT i.p1, i.p2 FROM incoming AS i RETURNING ...
    const char* insert(const char* on_conflict) {
        Joined names;
        Joined values;
        for (int column : kind_.written) {
            names.add(name(column));
            values.add(kind_.defaulted.has(column) ? input_or_default(column)
                                                   : column_input(column));
        }

        const char* rows = "DEFAULT VALUES";
        if (kind_.listed_rows > 0)
            rows = parameter_list();
        else if (kind_.for_set)
            rows = psprintf("SELECT %s FROM %s", values.text(), set());
        else if (!values.empty())
            rows = psprintf("VALUES (%s)", values.text());

        return psprintf("INSERT INTO %s AS %s %s%s%s%s", qualified_name(table_.oid), target_alias,
                        names.empty() ? "" : psprintf("(%s) ", names.text()), rows, on_conflict,
                        returning(false));
    }

    // UPDATE tab SET a = $1 WHERE ctid = $2 RETURNING ...
    // UPDATE tab SET a = i.p1 FROM incoming AS i WHERE ctid = i.p2 AND xmin = i.p3
    //   RETURNING i.p4, ...
    const char* update() {
        Assert(!kind_.written.empty());
        Joined assignments;
        for (int column : kind_.written)
            assignments.add(psprintf("%s = %s", name(column), column_input(column)));
        const char* condition = is_given_row();
        const char* results = returning(kind_.for_set);

        return psprintf("UPDATE %s SET %s%s WHERE %s%s", target(), assignments.text(),
                        kind_.for_set ? psprintf(" FROM %s", set()) : "", condition, results);
    }

    // DELETE FROM ONLY s.t AS upsert_target WHERE ctid = $1
    // DELETE FROM ONLY s.t AS upsert_target USING incoming AS i WHERE ctid = i.p1 AND xmin = i.p2
    const char* delete_row() {
        const char* condition = is_given_row();
        return psprintf("DELETE FROM %s%s WHERE %s", target(),
                        kind_.for_set ? psprintf(" USING %s", set()) : "", condition);
    }

    const char* target() const {
        return psprintf("%s%s AS %s", table_.is_partitioned ? "" : "ONLY ",
                        qualified_name(table_.oid), target_alias);
    }

    // incoming AS i
    // (VALUES ($1, $2), ($3, $4)) AS i (p1, p2)
    // ROWS FROM (unnest($3), unnest($4)) AS i (p1, p2)
    //
    // The last two list the inputs, so the rest of the statement must be written first.
    const char* set() const {
        if (kind_.listed_rows == 0 && !kind_.in_arrays)
            return psprintf("%s AS i", set_relation_name);
        Joined names;
        for (size_t input = 0; input < statement_.inputs.size(); input++)
            names.add(set_column_name(input));
        return psprintf("%s AS i (%s)",
                        kind_.in_arrays ? unnested_arrays() : psprintf("(%s)", parameter_list()),
                        names.text());
    }

    const char* unnested_arrays() const {
        Joined calls;
        for (size_t count = statement_.inputs.size(), input = 1; input <= count; input++)
            calls.add(psprintf("pg_catalog.unnest($%zu)", count + input));
        return psprintf("ROWS FROM (%s)", calls.text());
    }

    const char* parameter_list() const {
        Joined rows;
        for (size_t row = 0, number = 1; row < kind_.listed_rows; row++) {
            Joined values;
            for (size_t input = 0; input < statement_.inputs.size(); input++)
                values.add(psprintf("$%zu", number++));
            rows.add(psprintf("(%s)", values.text()));
        }
        return psprintf("VALUES %s", rows.text());
    }

    static const char* of_target(const char* name) { return psprintf("%s.%s", target_alias, name); }

    const char* name(int column) const { return quote_identifier(table_.column_name(column)); }

    const char* matches(const KeySet& keys) {
        Joined conditions(" AND ");
        for (int number : compared_keys(statement_.keys, keys)) {
            const Key& key = statement_.keys[number];
            for (int part = key.first_part; const KeyPart& described : key.parts) {
                if (!kind_.null_parts.has(part) && !has_input(Role::key_part, part))
                    input(Role::key_part, part, described.base);
                part++;
            }
            conditions.add(psprintf("matches.key_%d", number));
        }
        // This is true wherever the keys match, and tells Citus the shard.
        if (kind_.is_routed_by_list)
            conditions.add(psprintf("%s OPERATOR(pg_catalog.=) ANY (routing.list)",
                                    of_target(name(table_.routing_column))));
        // This is always true; partition_pruning.h says what it is for.
        if (table_.is_partitioned && table_.can.use_generic_plans && !keys.empty())
            conditions.add(
                psprintf("%s OPERATOR(pg_catalog.>) 0::pg_catalog.oid", of_target("tableoid")));
        return conditions.empty() ? "true" : conditions.text();
    }

    const char* is_given_row() {
        Assert(!kind_.keys.empty() || table_.can.address_by_ctid);
        if (!table_.can.address_by_ctid)
            return matches(kind_.keys);

        Joined conditions(" AND ");
        auto compare = [&](const char* column, Role role, Oid type) {
            conditions.add(psprintf("%s OPERATOR(pg_catalog.=) %s", of_target(column),
                                    input(role, 0, {type, -1})));
        };

        compare("ctid", Role::ctid, TIDOID);
        // A set's rows may not be locked yet. If another transaction updates one while we wait for
        // it, older minor releases go on with the new version without testing the ctid again, and
        // we would overwrite a change that we never saw. The xmin is always tested.
        if (kind_.for_set)
            compare("xmin", Role::xmin, XIDOID);
        if (table_.is_partitioned)
            compare("tableoid", Role::tableoid, OIDOID);
        // Every partition has the same ctids. The key spares us a look into each of them.
        if (!kind_.keys.empty())
            conditions.add(matches(kind_.keys));
        return conditions.text();
    }

    const char* stored_row() {
        Joined list;
        auto select = [&](const char* column, Role role, Oid type) {
            list.add(of_target(column));
            output(role, 0, {type, -1});
        };

        select("ctid", Role::ctid, TIDOID);
        if (kind_.for_set || kind_.command == Command::scan || !table_.can.address_by_ctid)
            select("xmin", Role::xmin, XIDOID);
        if (table_.is_partitioned)
            select("tableoid", Role::tableoid, OIDOID);
        add_read_columns(list);
        return list.text();
    }

    const char* returning(bool with_position) {
        if (kind_.read.empty() && !kind_.returns_ctid)
            return "";
        Joined list;
        if (with_position)
            list.add(returned_position());
        if (kind_.returns_ctid)
            list.add(stored_row());
        else
            add_read_columns(list);
        return psprintf(" RETURNING %s", list.text());
    }

    void add_read_columns(Joined& list) {
        for (int column : kind_.read) {
            list.add(of_target(name(column)));
            output(Role::column, column, {table_.columns[column].type, -1});
        }
    }

    const char* returned_position() {
        output(Role::position, 0, {INT4OID, -1});
        return input(Role::position, 0, {INT4OID, -1});
    }

    // The value is bound as its base type, so that the statement checks a domain on what is really
    // written.
    const char* column_input(int column) {
        return input(Role::column, column, table_.columns[column].base);
    }

    // CASE WHEN i.p1 THEN i.p2 ELSE defaults.column_0 END
    //
    // INSERT ... SELECT has no DEFAULT. This draws a volatile default only for rows that need it.
    const char* input_or_default(int column) {
        const char* is_written = input(Role::is_written, column, {BOOLOID, -1});
        return psprintf("CASE WHEN %s THEN %s ELSE defaults.column_%d END", is_written,
                        column_input(column), column);
    }

    bool has_input(Role role, int index) const {
        return std::any_of(statement_.inputs.begin(), statement_.inputs.end(),
                           [&](Field field) { return field.role == role && field.index == index; });
    }

    const char* input(Role role, int index, SqlType type) {
        size_t number = statement_.inputs.size();
        statement_.inputs.push_back({role, index, type});
        return kind_.for_set ? psprintf("i.%s", set_column_name(number))
                             : psprintf("$%zu", number + 1);
    }

    void output(Role role, int index, SqlType type) {
        statement_.outputs.push_back({role, index, type});
    }

    Statement& statement_;
    const Table& table_;
    const StatementKind& kind_;
};

} // namespace

const char* write_sql(Statement& statement) {
    return SqlWriter(statement).write();
}

const char* qualified_name(Oid relation) {
    const char* name = get_rel_name(relation);
    if (name == nullptr)
        elog(ERROR, "cache lookup failed for relation %u", relation);
    return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)), name);
}

} // namespace article_upsert
