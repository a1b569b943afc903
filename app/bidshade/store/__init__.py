"""Durable logs and records, in Redis or in SQLite."""
