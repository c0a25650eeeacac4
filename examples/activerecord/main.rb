# frozen_string_literal: true

# ruby main.rb    (connects through the PG* variables; needs an empty database)
require_relative 'user'

KEYS = %w[sso_id email].freeze

def show(results)
  results.each { |result| puts "#{result.action} #{result.row&.email || result.error['code']}" }
end

ActiveRecord::Base.establish_connection(adapter: 'postgresql')
ActiveRecord::Migration.verbose = false
ActiveRecord::MigrationContext.new("#{__dir__}/migrate", ActiveRecord::SchemaMigration).migrate
User.connection.enable_query_cache! # as Rails does in every request and job

ann = { email: 'ann@example.com', name: 'Ann', avatar: "\x00\xff\\".b,
        credits: 9_007_199_254_740_993, balance: BigDecimal('12345678901234567890.0123456789'),
        seen_at: Time.iso8601('2026-03-01T09:00:00.123456+09:00'), born: Date.new(1990, 1, 1),
        plan: :pro, tags: ['a,b', 'say "hi"', 'NULL'], prefs: { theme: 'dark', sizes: [1, 2] } }
show User.upsert_by(KEYS, ann)

# Ann gains an id and loses her name. Her other attributes are missing, and so they stay.
show User.upsert_by(KEYS, [{ email: 'ann@example.com', sso_id: 'sso-1', name: nil },
                           { email: 'bob@example.com', sso_id: 'sso-2', name: 'Bob' }])

gift = { email: 'ann@example.com', credits: 2 }
show User.upsert_by(KEYS, gift, columns: { credits: 'add' })
saved = User.upsert_by(KEYS, gift, columns: { credits: 'add' }).first.row
raise 'not the stored row' unless saved.attributes == User.first.attributes

mixed_up = { email: 'ann@example.com', sso_id: 'sso-2' }
show User.upsert_by(KEYS, mixed_up, max_rejects: 1)
begin
  User.upsert_by(KEYS, mixed_up)
rescue Upsert::KeyConflict => e
  puts "KeyConflict: #{e.message}"
end
