"""Strings, regexes and JSON, and places in source text."""
