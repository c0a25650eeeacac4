// A filter tests a row: each of some columns must hold one of some values.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

class ColumnFilter {
public:
    // The values are of the column's base type. A NULL among them stands for IS NULL.
    void require(const Table& table, int column, std::span<const NullableDatum> values);

    // Rows that pass the other filter no longer pass this one.
    void exclude(const ColumnFilter* other);

    const ColumnSet& columns() const { return columns_; }

    bool passes(Row row) const;

private:
    struct Requirement {
        int column;
        const Column* described;
        FmgrInfo* equality; // NULL if the type has none
        std::span<const NullableDatum> values;

        bool is_equal(NullableDatum a, NullableDatum b) const;
    };

    Vector<Requirement> requirements_;
    const ColumnFilter* excluded_ = nullptr;
    ColumnSet columns_;
};

} // namespace article_upsert
