"""What `ptcc mcp` runs. Nothing here is public: the command and its MCP tools are."""
