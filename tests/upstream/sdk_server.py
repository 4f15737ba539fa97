"""An MCP server on the official SDK."""

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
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

    @server.tool()
    def rows(count: int) -> list:
        return [{"id": number} for number in range(count)]

    @server.tool()
    async def unlock(name: str, in_session: bool, context: Context) -> str:
        server.add_tool(lambda: "open", name=name)
        await (context.session.send_tool_list_changed() if in_session else context.notify_tools_changed())
        return name

    return server


if __name__ == "__main__":
    make().run()
