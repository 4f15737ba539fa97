"""The declared types of programs and tools, and holding values to them."""
