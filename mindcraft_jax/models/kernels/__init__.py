"""Pure functions that compute the operations of `ops.py` faster. They own no weights."""
