"""Turns bids and notices into outcomes: duplicates, silence, late wins and outages."""
