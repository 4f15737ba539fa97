"""From a compiled program to a Python module on disk."""
