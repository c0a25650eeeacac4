# frozen_string_literal: true

# Extend a model with this to get Model.upsert_by.
module Upsert
  # The keys of one input match different rows. Trying again does not help.
  class KeyConflict < StandardError; end

  Result = Struct.new(:action, :row, :error)

  # Upserts one new record or many. An attribute that was not assigned keeps its stored value,
  # and nil clears it.
  def upsert_by(keys, records, **options)
    data = Array.wrap(records).map { |record| upsert_fields(record) }
    upsert_query(keys, data, options).map { |row| upsert_result(row) }
  rescue ActiveRecord::StatementInvalid => e
    result = e.cause.try(:result)
    raise unless result&.error_field(PG::PG_DIAG_SQLSTATE) == '23U01'

    raise KeyConflict, result.error_field(PG::PG_DIAG_MESSAGE_DETAIL)
  end

  private

  # The query cache takes the call for a read. It would answer a repeat of select_all or
  # find_by_sql without running it, and does not know that its other answers are out of date.
  def upsert_query(keys, data, options)
    connection.clear_query_cache
    binds = [JSON.generate(data), PG::TextEncoder::Array.new.encode(keys), JSON.generate(options)]
    connection.exec_query(<<~SQL, "#{name} Upsert", binds)
      SELECT action AS _action, error AS _error, (new).*
      FROM upsert(NULL::#{quoted_table_name}, $1::jsonb, $2, $3)
    SQL
  end

  def upsert_result(row)
    action, error = row.extract!('_action', '_error').values
    Result.new(action, row[primary_key] && instantiate(row), error && JSON.parse(error))
  end

  def upsert_fields(record)
    given = column_names.select do |name|
      record.attribute_changed?(name) || record.public_send("#{name}_came_from_user?")
    end
    given.index_with { |name| upsert_value(name, type_for_attribute(name).serialize(record[name])) }
  end

  # to_json would cut a time to milliseconds, and cannot hold bytes.
  def upsert_value(name, value)
    return if value.nil?
    return "\\x#{value.hex}" if value.is_a?(ActiveModel::Type::Binary::Data)

    is_json = value.is_a?(String) && %w[json jsonb].include?(columns_hash[name].sql_type)
    is_json ? JSON.parse(value) : connection.type_cast(value).to_s
  end
end
