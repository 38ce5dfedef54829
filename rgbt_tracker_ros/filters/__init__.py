"""Correlation filters, and the localizer that `bit` and `dfnet` build from them."""
