# frozen_string_literal: true

require 'active_record'
require_relative 'upsert'

# Somebody who is known by a single sign-on id, an email address, or both.
class User < ActiveRecord::Base
  extend Upsert

  enum plan: { free: 'free', pro: 'pro' }
end
