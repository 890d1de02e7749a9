"""The standard's tables as JSON, and the TCP wire that carries them."""
