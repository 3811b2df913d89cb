# Views over the tables, each after those that it uses, in SQL that both DuckDB and Athena take.
nights:
  row: The run that counts for a branch, flavor and date. That is the last one that covered the suite or, if none did, the last one. Each run of `compare` is a night of its own, on the branch `adhoc`. A run that a wrong clock dated in the future is left out.
  sql: |
    SELECT * FROM (
      SELECT *, row_number() OVER (
        PARTITION BY branch, flavor, "date", CASE WHEN NOT of_branch THEN run END
        ORDER BY covers_suite DESC, finished_at DESC
      ) AS attempt
      FROM runs WHERE suite <> 'paired' AND candidate_id IS NOT NULL AND "date" <= current_date + INTERVAL '1' DAY
        AND (of_branch OR (origin = 'adhoc' AND baseline IS NOT NULL))
    ) ranked WHERE attempt = 1
latest_nights:
  row: The newest of `nights` for a branch and flavor, among those that cover the suite if any does. Of the runs of `compare`, it is the one that finished last.
  sql: |
    SELECT * FROM (
      SELECT *, row_number() OVER (
        PARTITION BY branch, flavor
        ORDER BY covers_suite DESC, CASE WHEN of_branch THEN "date" END DESC, finished_at DESC
      ) AS age
      FROM nights
    ) ranked WHERE age = 1
current_runs:
  row: One of `nights`, a run of `bench` or an import.
  sql: |
    SELECT * FROM runs
    WHERE run IN (SELECT run FROM nights) OR origin = 'import'
      OR (origin = 'adhoc' AND baseline IS NULL AND candidate_id IS NOT NULL)
current_measurements:
  row: A row of `measurements` from `current_runs`. It adds `gb_per_s` and `gflop_per_s`, which are `bytes_moved` and `flops` over `time_ns`.
  sql: |
    SELECT m.*, m.bytes_moved / nullif(m.time_ns, 0) AS gb_per_s, m.flops / nullif(m.time_ns, 0) AS gflop_per_s
    FROM measurements m JOIN current_runs r ON m.run = r.run AND m."month" = r."month"
current_samples:
  row: A row of `samples` from `current_runs`, of the run's own pairing. It adds `framework`.
  sql: |
    SELECT s.*, r.framework FROM samples s JOIN current_runs r ON s.run = r.run AND s."month" = r."month" WHERE s.pairing = 'own'
current_comparisons:
  row: A row of `comparisons` from `current_runs`, of the run's own pairing. It adds `difference`, in nanoseconds or bytes. For `time` that is `baseline_value * (ratio - 1)`, and otherwise `candidate_value - baseline_value`.
  sql: |
    SELECT c.*,
      CASE WHEN c.metric = 'time' THEN c.baseline_value * (c.ratio - 1) ELSE c.candidate_value - c.baseline_value END AS difference
    FROM comparisons c JOIN current_runs r ON c.run = r.run AND c."month" = r."month" WHERE c.pairing = 'own'
current_scores:
  row: A row of `scores` from `current_runs`.
  sql: |
    SELECT s.* FROM scores s JOIN current_runs r ON s.run = r.run AND s."month" = r."month"
current_findings:
  row: A row of `findings`. An event counts even if its night was measured again. It adds `recorded_at`, which is `at` under a name that needs no quotes.
  sql: |
    SELECT *, "at" AS recorded_at FROM findings WHERE run IN (SELECT run FROM runs)
current_night_states:
  row: The row of `night_states` for the last try of a branch, flavor and date. It adds `recorded_at` too.
  sql: |
    SELECT run, "date", origin, branch_name, format_version, night, "at", complete, missing, framework,
      branch, flavor, "month", "at" AS recorded_at
    FROM (
      SELECT *, row_number() OVER (PARTITION BY branch, flavor, "date" ORDER BY "at" DESC) AS age FROM night_states
    ) ranked WHERE age = 1
case_history:
  row: A night's verdict on a case, phase and metric, against its own baseline.
  sql: |
    SELECT c.* FROM comparisons c JOIN nights n ON c.run = n.run AND c."month" = n."month" WHERE c.pairing = 'own'
latest_verdicts:
  row: The same, for `latest_nights` only.
  sql: |
    SELECT c.* FROM comparisons c JOIN latest_nights n ON c.run = n.run AND c."month" = n."month"
    WHERE c.pairing = 'own'
release_score:
  row: How a night's candidate stands against its baseline, in one category or in `all`.
  sql: |
    SELECT s.* FROM scores s JOIN nights n ON s.run = n.run AND s."month" = n."month"
# This follows `replay` in opwatch/verdicts/findings.py. Lives are counted in the order of the nights, and what was said
# of a finding goes to the life that had begun by the time it was recorded. Only the issue carries over to later lives.
# It ranks where max_by would be shorter, because the two engines' max_by treat a null differently.
finding_lives:
  row: One life of a finding, from the night that `opened` it to the night that `closed` it, with its `first_bad_night`, cause, culprit, issue and acceptance.
  sql: |
    WITH turns AS (
      SELECT *, event = 'found' AND coalesce(
        lag(event) OVER (
          PARTITION BY finding ORDER BY least("date", CAST("at" AT TIME ZONE 'UTC' AS DATE)), "at", event
        ), 'recovered'
      ) = 'recovered' AS opens
      FROM current_findings WHERE event IN ('found', 'recovered')
    ), numbered AS (
      SELECT *, count(CASE WHEN opens THEN 1 END) OVER (
        PARTITION BY finding ORDER BY least("date", CAST("at" AT TIME ZONE 'UTC' AS DATE)), "at", event
      ) AS life
      FROM turns
    ), spans AS (
      SELECT *, min("at") OVER (PARTITION BY finding, life) AS began_at,
        min(CASE WHEN event = 'recovered' THEN "date" END) OVER (PARTITION BY finding, life) AS closed
      FROM numbered
    ), lives AS (
      SELECT *, lag(closed) OVER (PARTITION BY finding ORDER BY life) AS previous_closed,
        lead(began_at) OVER (PARTITION BY finding ORDER BY life) AS next_began_at
      FROM spans WHERE opens
    ), remarks AS (
      SELECT e.*, l.life, row_number() OVER (
        PARTITION BY e.finding, l.life,
          CASE e.event WHEN 'revoked' THEN 'accepted' WHEN 'worse' THEN 'found' ELSE e.event END
        ORDER BY e."at" DESC, e.event DESC
      ) AS age
      FROM lives l JOIN current_findings e ON l.finding = e.finding
      WHERE (e."at" >= l.began_at OR e.event = 'filed') AND (l.next_began_at IS NULL OR e."at" < l.next_began_at)
        AND (e.event IN ('filed', 'culprit', 'revoked') OR (e.event = 'accepted' AND e.issue_key <> '')
          OR (e.event IN ('found', 'worse') AND e.cause IS NOT NULL))
    ), said AS (
      SELECT finding, life,
        max(cause) FILTER (WHERE event IN ('found', 'worse')) AS cause,
        max(cause_name) FILTER (WHERE event IN ('found', 'worse')) AS cause_name,
        max(culprit) FILTER (WHERE event = 'culprit') AS culprit,
        max(note) FILTER (WHERE event = 'culprit') AS culprit_note,
        max(issue_number) FILTER (WHERE event = 'filed') AS issue_number,
        max(issue_url) FILTER (WHERE event = 'filed') AS issue_url,
        max("at") FILTER (WHERE event = 'accepted') AS accepted_at,
        max(ratio) FILTER (WHERE event = 'accepted') AS accepted_ratio,
        max(person) FILTER (WHERE event = 'accepted') AS person,
        max(note) FILTER (WHERE event = 'accepted') AS note,
        max("until") FILTER (WHERE event = 'accepted') AS "until"
      FROM remarks WHERE age = 1 GROUP BY finding, life
    ), of_nights AS (
      SELECT run, "month" FROM nights WHERE of_branch
      UNION
      SELECT r.run, r."month" FROM runs r JOIN nights n ON r.night = n.night AND r.branch = n.branch AND r.flavor = n.flavor
      WHERE n.of_branch AND r.suite = 'paired'
    ), alarms AS (
      SELECT l.finding, l.life, l."date" AS opened, l.hardware_class, c."date", c.branch, c.flavor, c.case_id, c.phase,
        c.metric, c.baseline_id
      FROM comparisons c JOIN of_nights n ON c.run = n.run AND c."month" = n."month" JOIN lives l ON c.finding = l.finding
      WHERE c.verdict = CASE WHEN c.metric = 'output' THEN 'broke' ELSE 'regressed' END
        AND c."date" < l."date" AND (l.previous_closed IS NULL OR c."date" > l.previous_closed)
    ), cleared AS (
      SELECT a.finding, a.life, max(c."date") AS last_good
      FROM comparisons c JOIN alarms a ON c.case_id = a.case_id AND c.phase = a.phase AND c.metric = a.metric
        AND c.baseline_id = a.baseline_id AND c.branch = a.branch AND c.flavor = a.flavor
        AND c.hardware_class = a.hardware_class
      JOIN of_nights n ON c.run = n.run AND c."month" = n."month"
      WHERE c."date" > a."date" AND c."date" < a.opened
        AND (c.verdict = 'unchanged' OR (c.verdict IN ('improved', 'inconclusive') AND c.ratio_high < 1 + c.threshold))
      GROUP BY a.finding, a.life
    ), earlier AS (
      SELECT a.finding, a.life, min(a."date") AS first_bad_night
      FROM alarms a LEFT JOIN cleared g ON a.finding = g.finding AND a.life = g.life
      WHERE g.last_good IS NULL OR a."date" > g.last_good
      GROUP BY a.finding, a.life
    )
    SELECT l.finding, l.life, l.branch_name, l.branch, l.flavor, l.case_id, l.op, l.category, l.inputs, l.phase, l.metric,
      l."date" AS opened, coalesce(b.first_bad_night, l."date") AS first_bad_night, l.closed,
      date_diff('day', l."date", l.closed) AS days_to_fix, l.hardware_class, l.verdict, l.ratio, l.baseline, l.candidate,
      s.cause, s.cause_name, s.culprit, s.culprit_note, s.issue_number, s.issue_url,
      s.accepted_at, s.accepted_ratio, s.person, s.note, s."until", l.framework
    FROM lives l
    LEFT JOIN said s ON l.finding = s.finding AND l.life = s.life
    LEFT JOIN earlier b ON l.finding = b.finding AND l.life = b.life
open_findings:
  row: A finding that has not recovered, as last reported. Accepted ones are included. Its issue, acceptance, first bad night, cause and `hardware_class` are those of `finding_lives`. The ratio and the two values were measured on `reported_hardware_class`.
  sql: |
    SELECT f.finding, f.branch_name, f.branch, f.flavor, f."date", f.case_id, f.op, f.inputs, f.phase, f.metric,
      f.verdict, f.ratio, f.ratio_low, f.ratio_high, f.baseline, f.candidate, l.issue_url,
      l.accepted_at, l.accepted_ratio, l.person, l.note, l."until", l.opened, l.first_bad_night, l.hardware_class,
      l.cause, l.cause_name, f.baseline_value, f.candidate_value, f.hardware_class AS reported_hardware_class,
      f.framework
    FROM (
      SELECT *, row_number() OVER (PARTITION BY finding ORDER BY "date" DESC, "at" DESC) AS age
      FROM current_findings WHERE event IN ('found', 'worse', 'recovered')
    ) f
    JOIN finding_lives l ON f.finding = l.finding AND l.closed IS NULL
    WHERE f.age = 1
flavor_against_flavor:
  row: A case's latest time in one flavor over that in another, on one CPU model. They come from different runs, so this is a guide and no verdict.
  sql: |
    SELECT a.branch_name, a.branch, a.case_id, a.op, a.inputs, a.phase, a.flavor, b.flavor AS other_flavor,
      a.candidate_value AS time_ns, b.candidate_value AS other_time_ns, a.candidate_value / b.candidate_value AS ratio,
      a.category, a.elements, coalesce(a.shape, b.shape) AS shape, a.threads, a.hardware_class, a."date",
      b."date" AS other_date, a.framework
    FROM latest_verdicts a JOIN latest_verdicts b
      ON a.branch = b.branch AND a.case_id = b.case_id AND a.phase = b.phase AND a.hardware_class = b.hardware_class
    WHERE a.flavor <> b.flavor AND a.metric = 'time' AND b.metric = 'time' AND b.candidate_value > 0
      AND a.candidate_value > 0
noisiest_cases:
  row: A timing's mean noise and inconclusive share over the last 30 days of the branches' nights, or of the runs of `compare`, the noisiest first.
  sql: |
    SELECT * FROM (
      SELECT branch_name, branch, flavor, case_id, op, inputs, phase, count(*) AS nights, avg(noise) AS noise,
        avg(detectable) AS detectable, avg(CASE WHEN verdict = 'inconclusive' THEN 1e0 ELSE 0e0 END) AS inconclusive_share,
        max(framework) AS framework
      FROM comparisons c JOIN (
        SELECT run, "month" FROM (SELECT *, max("date") OVER (PARTITION BY of_branch) AS newest FROM nights) dated
        WHERE "date" > newest - INTERVAL '30' DAY
      ) recent ON c.run = recent.run AND c."month" = recent."month"
      WHERE pairing = 'own' AND metric = 'time' AND noise IS NOT NULL
      GROUP BY branch_name, branch, flavor, case_id, op, inputs, phase
    ) means ORDER BY noise DESC
