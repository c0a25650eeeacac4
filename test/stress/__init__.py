"""Seeded and concurrent checks. test/test_*.py run them briefly, and run.py at length."""
