"""Runs what is in models/ on a server: briefly from test/test_*.py, and at length from run.py."""
