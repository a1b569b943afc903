"""Answers bids from memory and hands bids and notices to the store. No HTTP, no fitting."""
