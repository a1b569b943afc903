"""A simulated market, played against a real server over HTTP."""
