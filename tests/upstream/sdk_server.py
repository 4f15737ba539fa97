"""An MCP server on the official SDK."""

from mcp.server import MCPServer
from pydantic import BaseModel


class Customer(BaseModel):
    id: int
    name: str


def make():
    server = MCPServer("crm", log_level="CRITICAL")

    @server.tool()
    def get_customer(customer_id: int) -> Customer:
        """Finds a customer by number."""
        return Customer(id=customer_id, name={1: "Acme", 2: "Globex"}[customer_id])

    @server.tool()
    def dump(size: int) -> str:
        return "x" * size

    return server


if __name__ == "__main__":
    make().run()
