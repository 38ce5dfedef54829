"""What both default trackers share: the dense filter, scale, motion, loss and re-detection."""
