"""Runs the extension's own cases on the plain-SQL edition."""
