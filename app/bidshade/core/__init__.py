"""Auction logic with no I/O, clock or compiler: tables, tickets and schemas."""
