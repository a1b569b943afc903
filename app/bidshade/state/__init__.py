"""What the service keeps in its store, and in what form."""
