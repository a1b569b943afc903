"""Work on logs and simulated markets, with no server."""
