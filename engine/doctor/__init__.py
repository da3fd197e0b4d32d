"""Watching the health of a net while it trains, and knowing where to go back to if it falls ill."""
