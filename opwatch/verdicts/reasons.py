"""Why a verdict is what it is. Decisions read this kind, and never the sentence that is stored beside it."""

from enum import StrEnum


class ReasonKind(StrEnum):
    """The values of the column `reason_kind`. They are stored, so none may be renamed."""

    # A ratio that was decided, as regressed, improved or unchanged.
    MEASURED = "measured"

    # Both builds ran, and no difference between their answers counts.
    SAME_ANSWER = "same_answer"
    ROUNDING = "rounding"
    OTHER_DRAWS = "other_draws"  # a workload's values differ, since the builds draw other numbers from its seed
    NOT_COMPARED = "not_compared"  # the values are random, or the result holds none
    BASELINE_VARIES = "baseline_varies"  # its shapes or types differ between its own processes

    # How the candidate broke.
    WRONG_VALUES = "wrong_values"
    NOT_A_NUMBER = "not_a_number"
    WRONG_SHAPE = "wrong_shape"
    REMOVED = "removed"  # it lacks, or no longer supports, what the baseline runs
    RAISES = "raises"
    CRASHES = "crashes"
    HANGS = "hangs"

    # There was nothing to measure.
    UNSUPPORTED = "unsupported"  # both builds are known to lack it
    NEW = "new"  # the baseline is known to lack it, and the candidate runs it
    NOT_APPLICABLE = "not_applicable"  # the metric does not suit this timing
    PART_OF_A_BREAK = "part_of_a_break"  # another row of the case has the alarm

    # Measuring gave no answer.
    NOISY = "noisy"  # it had all the pairs that could help
    CUT_SHORT = "cut_short"  # a failure, or the lack of a confirmation, left it with too few pairs
    OUT_OF_TIME = "out_of_time"
    UNCONFIRMED = "unconfirmed"  # a failure or a wrong answer was seen, and not tried again
    INTERMITTENT = "intermittent"  # it fails in some processes only
    SOMETIMES_WRONG = "sometimes_wrong"
    BASELINE_RAISES = "baseline_raises"
    BASELINE_DIES = "baseline_dies"  # it crashes, hangs or runs out of memory, which can also be the host's doing
    BOTH_FAIL = "both_fail"
    BUILD_GONE = "build_gone"  # the build to compare with could not be made
    CASE_CHANGED = "case_changed"  # a file that the case loads, or how a finding was measured, is no longer what it was
    NOT_MEASURED = "not_measured"

    IMPORTED = "imported"  # another tool's figures, which are never evidence


ONLY_CANDIDATE_RAN = (ReasonKind.NEW, ReasonKind.BASELINE_RAISES, ReasonKind.BASELINE_DIES)
BASELINE_DID_NOT_RUN = (*ONLY_CANDIDATE_RAN, ReasonKind.UNSUPPORTED, ReasonKind.BOTH_FAIL)
BEYOND_JUDGING = (ReasonKind.BUILD_GONE, ReasonKind.CASE_CHANGED)  # no measuring can settle these
