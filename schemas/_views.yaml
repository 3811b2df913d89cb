# Views over the tables, each after those that it uses, in SQL that both DuckDB and Athena take.
nights:
  row: The run that stands for a branch, flavor and date. It is the last that covers the suite, or else the last of all.
  sql: |
    SELECT * FROM (
      SELECT *, row_number() OVER (
        PARTITION BY branch, flavor, "date" ORDER BY covers_suite DESC, finished_at DESC
      ) AS attempt
      FROM runs WHERE of_branch AND suite <> 'paired' AND candidate_id IS NOT NULL
    ) ranked WHERE attempt = 1
latest_nights:
  row: The newest of `nights` for a branch and flavor, among those that cover the suite if any does.
  sql: |
    SELECT * FROM (
      SELECT *, row_number() OVER (PARTITION BY branch, flavor ORDER BY covers_suite DESC, "date" DESC) AS age
      FROM nights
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
open_findings:
  row: A finding that has not recovered, as last reported, with its issue's address. Accepted ones are included.
  sql: |
    SELECT f.finding, f.branch_name, f.branch, f.flavor, f."date", f.case_id, f.op, f.inputs, f.phase, f.metric,
      f.verdict, f.ratio, f.ratio_low, f.ratio_high, f.baseline, f.candidate, filed.issue_url
    FROM (
      SELECT *, row_number() OVER (PARTITION BY finding ORDER BY "date" DESC, "at" DESC) AS age
      FROM findings WHERE event IN ('found', 'worse', 'recovered')
    ) f
    LEFT JOIN (
      SELECT finding, max_by(issue_url, "at") AS issue_url FROM findings WHERE event = 'filed' GROUP BY finding
    ) filed ON f.finding = filed.finding
    WHERE f.age = 1 AND f.event <> 'recovered'
flavor_against_flavor:
  row: A case's latest time in one flavor over that in another, on one CPU model. They come from different runs, so this is a guide and no verdict.
  sql: |
    SELECT a.branch_name, a.branch, a.case_id, a.op, a.inputs, a.phase, a.flavor, b.flavor AS other_flavor,
      a.candidate_value AS time_ns, b.candidate_value AS other_time_ns, a.candidate_value / b.candidate_value AS ratio
    FROM latest_verdicts a JOIN latest_verdicts b
      ON a.branch = b.branch AND a.case_id = b.case_id AND a.phase = b.phase AND a.hardware_class = b.hardware_class
    WHERE a.flavor <> b.flavor AND a.metric = 'time' AND b.metric = 'time' AND b.candidate_value > 0
      AND a.candidate_value > 0
noisiest_cases:
  row: A timing's mean noise and inconclusive share over the store's last 30 days, the noisiest first. Athena keeps no view's order.
  sql: |
    SELECT * FROM (
      SELECT branch_name, branch, flavor, case_id, op, inputs, phase, count(*) AS nights, avg(noise) AS noise,
        avg(detectable) AS detectable, avg(CASE WHEN verdict = 'inconclusive' THEN 1e0 ELSE 0e0 END) AS inconclusive_share
      FROM comparisons c JOIN (
        SELECT run, "month" FROM nights WHERE "date" > (SELECT max("date") FROM nights) - INTERVAL '30' DAY
      ) recent ON c.run = recent.run AND c."month" = recent."month"
      WHERE pairing = 'own' AND metric = 'time' AND noise IS NOT NULL
      GROUP BY branch_name, branch, flavor, case_id, op, inputs, phase
    ) means ORDER BY noise DESC
