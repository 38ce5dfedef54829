"""From camera messages to frames that a tracker can use."""
