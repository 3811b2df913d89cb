"""The values of the tables' columns that say what a run was for."""

NIGHTLY, BACKFILL, GATE, BISECT, ADHOC, IMPORT = "nightly", "backfill", "gate", "bisect", "adhoc", "import"
PAIRED = "paired"  # the `suite` of a run that has no screen, and only confirms
HUNTED = "hunt"  # the `request_id` of a run that confirms what a hunt found
UNKNOWN = "unknown"  # the branch or flavor of an import that was given none
