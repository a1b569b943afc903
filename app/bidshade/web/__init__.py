"""HTTP: the hot routes, the admin routes and the metrics."""
