"""Generators of random tables and calls, and models of what those must do. None needs a server."""
