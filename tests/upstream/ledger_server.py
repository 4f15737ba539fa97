"""An MCP server whose tools have effects. Each call is a line of the file that it is given."""

import json
import os
import sys

HINTS = {
    "balance": {"readOnlyHint": True},
    "pay": {"readOnlyHint": False, "destructiveHint": False},
    "set_limit": {"idempotentHint": True, "destructiveHint": False},
    "close_account": {"destructiveHint": True},
    "silent": {},
}

for line in sys.stdin:
    message = json.loads(line)
    match message["method"]:
        case "initialize":
            info = {"name": "ledger", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        case "tools/list":
            schema = {"type": "object"}
            result = {
                "tools": [{"name": k, "inputSchema": schema, "annotations": v} for k, v in HINTS.items()]
            }
        case "tools/call":
            name, first_time = message["params"]["name"], message["params"]["arguments"].get("first")
            with open(sys.argv[1], "a+") as calls:
                is_first = calls.tell() == 0
                calls.write(f"{name}\n")
            if is_first and first_time == "die":
                os._exit(1)
            if is_first and first_time == "hang":
                continue
            result = {
                "content": [{"type": "text", "text": name}],
                "isError": is_first and first_time == "refuse",
            }
        case _:
            continue
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
