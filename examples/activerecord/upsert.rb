# frozen_string_literal: true

# Extend a model with this to get Model.upsert_by.
module Upsert
  # The keys of one input match different rows. Trying again does not help.
  class KeyConflict < StandardError; end

  Result = Struct.new(:action, :row, :error)

  # Upserts one hash or many. A missing attribute keeps its stored value, and nil clears it.
  def upsert_by(keys, rows, **options)
    data = Array.wrap(rows).map { |row| upsert_fields(row.to_hash.stringify_keys) }
    options = upsert_options(options.as_json)
    upsert_query(keys, data, options).map { |row| upsert_result(row, options['returning']) }
  rescue ActiveRecord::StatementInvalid => e
    raise upsert_error(e)
  end

  private

  def upsert_options(given)
    identity = [primary_key, inheritance_column] & column_names
    given['returning'] &&= [*given['returning']] | identity
    upsert_conventions.deep_merge(given)
  end

  # The options that stand in for Rails' timestamps, optimistic locking and inheritance.
  def upsert_conventions
    rules = { 'created_at' => 'insert_only', 'updated_at' => 'touch' }.slice(*column_names)
    rules[locking_column] = 'revision' if locking_enabled?
    scope = { inheritance_column => sti_name } if finder_needs_type_condition?
    { 'columns' => rules, 'scope' => scope }.compact
  end

  # The query cache takes the call for a read. It would answer a repeat of select_all or
  # find_by_sql without running it, and does not know that its other answers are out of date.
  def upsert_query(keys, data, options)
    connection.clear_query_cache
    binds = [JSON.generate(data), PG::TextEncoder::Array.new.encode(keys), JSON.generate(options)]
    connection.exec_query(<<~SQL, "#{name} Upsert", binds)
      SELECT r.action AS _action, r.error AS _error, num_nulls(r.new) AS _none, (r.new).*
      FROM upsert(NULL::#{quoted_table_name}, $1::jsonb, $2, $3) AS r
    SQL
  end

  def upsert_error(error)
    result = error.cause.try(:result)
    return error unless result&.error_field(PG::PG_DIAG_SQLSTATE) == '23U01'

    KeyConflict.new(result.error_field(PG::PG_DIAG_MESSAGE_DETAIL))
  end

  def upsert_result(row, returning)
    action, error, none = row.extract!('_action', '_error', '_none').values
    record = instantiate(returning ? row.slice(*returning) : row) if none.zero?
    Result.new(action, record, error && JSON.parse(error))
  end

  # A field that is no column, such as the mark of a delete, goes to the server as it is.
  def upsert_fields(row)
    row = { 'created_at' => Time.current }.slice(*column_names).merge(row)
    row.to_h do |name, value|
      raise ArgumentError, "#{name} is an association: give its id" if reflect_on_association(name)

      [name, columns_hash.key?(name) ? upsert_value(name, value) : value]
    end
  end

  # to_json would cut a time to milliseconds, and cannot hold bytes.
  def upsert_value(name, value)
    value = upsert_cast(name, value)
    return if value.nil?
    return "\\x#{value.hex}" if value.is_a?(ActiveModel::Type::Binary::Data)

    is_json = value.is_a?(String) && %w[json jsonb].include?(columns_hash[name].sql_type)
    is_json ? JSON.parse(value) : connection.type_cast(value).to_s
  end

  # Rails would make 0 of "abc", and nil of a date that it cannot read.
  def upsert_cast(name, value)
    type = type_for_attribute(name)
    return value if type.is_a?(ActiveModel::Type::Helpers::Numeric)

    cast = type.cast(value)
    raise ArgumentError, "#{name} cannot take #{value.inspect}" if cast.nil? && value.present?

    type.serialize(cast)
  end
end
