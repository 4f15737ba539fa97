"""Providers, through pydantic-ai. Importing a module here needs the `llm` extra."""
