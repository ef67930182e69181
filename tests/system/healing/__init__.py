"""Proving the copy, and healing it."""
