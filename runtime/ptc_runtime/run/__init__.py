"""One run: the request that starts it, its state, and the Step that it gives."""
