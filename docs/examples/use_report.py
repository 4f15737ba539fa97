"""Uses the module that `ptcc build report.lisp` writes."""

import json
from pathlib import Path

import report

orders = json.loads(Path(__file__).with_name("orders.json").read_text("utf-8"))
print(json.dumps(report.main(orders=orders), indent=2))
