"""Where runs keep their effect logs, so that any process can resume them."""

from ptcc.store.database import StoreError
from ptcc.store.records import StoredRun
from ptcc.store.store import Store

__all__ = ["Store", "StoreError", "StoredRun"]
