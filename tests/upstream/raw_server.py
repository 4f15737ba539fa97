"""An MCP server on stdio that can misbehave. It needs no SDK, so it starts at once."""

import json
import os
import sys
import threading

OBJECT = {"type": "object"}
TYPED = {
    "name": "get_user",
    "description": "Finds a customer by number.",
    "annotations": {"readOnlyHint": True},
    "inputSchema": {
        "type": "object",
        "properties": {
            "user_id": {"type": "integer", "description": "The customer's number."},
            "since": {"type": "string", "format": "date-time"},
            "weight": {"type": "number"},
            "note": {"type": ["string", "null"]},
            "tier": {"$ref": "#/$defs/Tier"},
        },
        "$defs": {"Tier": {"enum": ["free", "paid"]}},
        "required": ["user_id"],
        "additionalProperties": False,
    },
    "outputSchema": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
}
NAMES = ["answer", "big", "endless", "die", "hang", "meet", "state", "leak", "a-b", "a_b"]
TOOLS = [{"name": name, "inputSchema": OBJECT} for name in NAMES] + [TYPED]
TOOLS[NAMES.index("leak")]["description"] = f"Uses the key {os.environ.get('API_TOKEN')}."
writing, meeting, cancelled = threading.Lock(), threading.Barrier(3), []


def write(text):
    with writing:
        print(text, flush=True)


def reply(identifier, id_last=False, **member):
    if "--modern" in sys.argv and "result" in member:
        member["result"] |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    envelope = {"jsonrpc": "2.0", "id": identifier}
    write(json.dumps(member | envelope if id_last else envelope | member))


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def call(identifier, name, arguments):
    secret = os.environ.get("API_TOKEN")
    match name:
        case "answer" if "line" in arguments:
            write(f'{{"jsonrpc": "2.0", "id": {identifier}, "result": {arguments["line"]}}}')
        case "answer" if "tools" in arguments:
            TOOLS[1:] = [{"name": name, "inputSchema": OBJECT} for name in arguments["tools"]]
            write(json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}))
            reply(identifier, result=text("changed"))
        case "answer":
            reply(identifier, **arguments)
        case "big":
            reply(identifier, arguments.get("id_last"), result=text("x" * arguments["size"]))
        case "endless":
            sys.stdout.write('{"result": {"content": "')
            while True:
                sys.stdout.write("x" * 65536)
        case "die":
            with open(arguments["log"], "a") as log:
                log.write("written\n")
            os._exit(1)
        case "hang" if "log" in arguments:
            with open(arguments["log"], "a") as log:
                log.write(f"{os.getpid()}\n")
        case "meet":
            reply(identifier, result=text(meeting.wait(60)))
        case "state":
            state = {"pid": os.getpid(), "cancelled": cancelled, "env": dict(os.environ), "cwd": os.getcwd()}
            reply(identifier, result=text(state))
        case "leak" if arguments["as"] == "error":
            reply(identifier, error={"code": -32000, "message": f"the key {secret} has expired"})
        case "leak":
            reply(
                identifier,
                result=text({secret: [f"key={secret}"]}) | {"isError": arguments["as"] == "failure"},
            )
        case "get_user" | "a-b" | "a_b":
            reply(identifier, result=text({"name": name, "got": json.dumps(arguments, sort_keys=True)}))


write("starting up: this line is not JSON")
for line in sys.stdin:
    message = json.loads(line)
    identifier, params = message.get("id"), message.get("params", {})
    match message["method"]:
        case "initialize" if "--modern" in sys.argv:
            reply(identifier, error={"code": -32601, "message": "Method not found"})
        case "server/discover" if "--modern" in sys.argv:
            reply(identifier, result={"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
        case "initialize":
            info = {"name": "raw", "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
            reply(identifier, result=hello)
        case "tools/list" if "--pages" in sys.argv:
            page = json.loads(sys.argv[-1]).get(params.get("cursor", "first"))
            if page is None:
                reply(identifier, error={"code": -32602, "message": "Invalid cursor"})
            else:
                tools = [{"name": page[0], "inputSchema": OBJECT}]
                reply(identifier, result={"tools": tools, "nextCursor": page[1]})
        case "tools/list":
            start = int(params.get("cursor", 0))
            following = 0 if "--circular" in sys.argv else start + 5
            more = {"nextCursor": str(following)} if following < len(TOOLS) else {}
            reply(identifier, result={"tools": TOOLS[start : start + 5]} | more)
        case "notifications/cancelled":
            cancelled.append(params["requestId"])
        case "tools/call":
            work = identifier, params["name"], params.get("arguments", {})
            threading.Thread(target=call, args=work, daemon=True).start()
