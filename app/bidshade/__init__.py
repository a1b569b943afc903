"""Bid shading for first-price ad auctions."""
