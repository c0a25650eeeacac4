# frozen_string_literal: true

# Creates the extension and the users.
class CreateUsers < ActiveRecord::Migration[6.1]
  def up
    enable_extension 'article_upsert'
    execute "CREATE TYPE plan AS ENUM ('free', 'pro')"
    create_table :users do |t|
      t.text :sso_id, :email, index: { unique: true }
      t.text :name
      t.binary :avatar
      t.bigint :credits, null: false, default: 0
      t.decimal :balance, precision: 30, scale: 10
      t.column :seen_at, :timestamptz
      t.date :born
      t.column :plan, :plan, null: false, default: 'free'
      t.text :tags, array: true, null: false, default: []
      t.jsonb :prefs
    end
  end
end
