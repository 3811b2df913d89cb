row: How a night ended for one required flavor of a branch. A night that had nothing new to measure has a row too, and one that was run again has a row for each try.
key: [night, run, at]
include: [run]
append: [framework]
columns:
  night: [string, "As in `runs`"]
  at: [timestamp, "When it was recorded"]
  complete: [bool, "Whether the configured suite was measured and judged, that night or earlier on the same builds"]
  missing: [strings, "Each part that is missing, and why"]
