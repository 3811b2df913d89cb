"""Issue trackers, and the text of an issue."""
