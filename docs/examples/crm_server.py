"""A small MCP server, to try as an upstream."""

from mcp.server import MCPServer
from pydantic import BaseModel

server = MCPServer("crm", log_level="CRITICAL")


class Customer(BaseModel):
    id: int
    name: str


@server.tool()
def get_customer(customer_id: int) -> Customer:
    """Finds a customer by number."""
    return Customer(id=customer_id, name={1: "Acme", 2: "Globex"}[customer_id])


if __name__ == "__main__":
    server.run()
