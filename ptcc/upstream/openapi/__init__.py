"""The operations of an OpenAPI service, as tools."""
