"""Whether an open finding stands in a release's way."""

import datetime

from opwatch.verdicts.findings import Finding, Row, is_alarm, is_clear, is_worse

OPEN, UNSETTLED, EXPIRED, WORSENED = BLOCKING = ("open", "unsettled", "expired", "worsened")
ACCEPTED, FIXED = "accepted", "fixed"


def standing(finding: Finding, comparison: Row | None, today: datetime.date) -> str:
    """`comparison` is the finding's case on the commit that is being judged."""
    if comparison is None:
        return UNSETTLED
    if is_clear(comparison):
        return FIXED
    if not (accepted := finding.accepted):
        return OPEN if is_alarm(comparison) else UNSETTLED
    if accepted["until"] and accepted["until"] < today:
        return EXPIRED
    if not accepted["ratio"]:  # a break, which has no size
        return ACCEPTED
    if not comparison["ratio"]:
        return UNSETTLED
    # Once a night has confirmed it as worse, a noisier measurement of the same thing does not undo that.
    still_worse = finding.reported is not accepted and comparison["ratio"] > accepted["ratio"] * (
        1 + comparison["threshold"]
    )
    return WORSENED if still_worse or is_worse(comparison, accepted["ratio"]) else ACCEPTED
