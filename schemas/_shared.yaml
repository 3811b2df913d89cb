# Columns that several tables include. A column is `name: [type, meaning]`.
run:
  run: [string, "The run's id, which is also its files' name"]
  date: [date, "The night, in UTC"]
  origin: [string, "nightly, backfill, gate, bisect, adhoc or import"]
  branch_name: [string, "The exact branch; the partition `branch` is its slug"]
  format_version: [int, "The version of these tables"]
case:
  case_id: [string, "A hash of what the case runs"]
  op: [string, "The operator as a case names it, such as `BatchNorm` or `torch.add`; or the model, or the workload's function"]
  category: [string, "The operator's category"]
  inputs: [string, "The arguments as JSON, tensors as their shapes. `NAME.values` has a tensor's special values and strides, and a compiled case has `compiled`"]
  elements: [int, "Elements in the largest shape among the inputs"]
  dtype: [string, "The type of the tensors that the case gives none of their own"]
  training: [bool, "Whether the forward pass runs in training mode"]
  threads: [int, "The number of threads"]
  ctx: [string, "cpu or gpu(N)"]
  phase: [string, "forward or backward; forward for a model or a workload, whatever its step does; total for an import from opperf's Python timer, which times both"]
builds:
  baseline: [string, "The baseline as a BUILD argument"]
  baseline_id: [string, "A hash of the baseline's code, or of its sources and recipe"]
  baseline_commit: [string, "Null for wheels after 1.7, which don't record it"]
  candidate: [string, "The candidate as a BUILD argument"]
  candidate_id: [string, "The same for the candidate"]
  candidate_commit: [string, "Null for wheels after 1.7"]
pins:
  baseline_pin: [string, "JSON that identifies the baseline well enough to make it again"]
  candidate_pin: [string, "The same for the candidate"]
ratio:
  ratio: [float, "Candidate over baseline; null for `output`"]
  ratio_low: [float, "The lower end of its 95% interval"]
  ratio_high: [float, "The upper end"]
# Later formats added the groups below. A table lists them under `append`, so that its older columns keep their places.
size:
  case_name: [string, "The `name` that a cases file gives the case"]
  shape: [ints, "The shape of the data: the main tensor as the case writes it, or the first of a list of tensors"]
  input_shapes: [shapes, "The shape of each tensor that the call was given, in the case's order, then a block's parameters"]
  output_shapes: [shapes, "The shape of each output; for the backward pass, of each gradient"]
  input_elements: [int, "Elements in all of `input_shapes`"]
  output_elements: [int, "Elements in all of `output_shapes`"]
  bytes_moved: [int, "The size of a call's inputs and outputs; the backward pass also reads the outputs' gradients. Null for sparse tensors"]
  flops: [float, "Floating-point operations in a call, where [a formula](store.md#sizes-and-rates) gives them"]
cause:
  cause: [string, "An id that a branch's alarms have in common if they share a cause; null for other verdicts"]
  cause_name: [string, "What they share, in words"]
  cause_model_ns: [float, "The time that the cause adds to one step of each of the run's models, summed; null if it adds none that was measured"]
framework:
  framework: [string, "mxnet, torch or python, by the flavor; null for an import without one"]
gpu:
  device_ns: [float, "The median time for which a call keeps a GPU busy, where `time_ns` is its latency; null where the two cannot be told apart"]
reason_kind:
  reason_kind: [string, "Why the verdict is what it is, as one of [the kinds](method.md#the-account-of-a-run). Decisions read this, and never `reason`"]
answer_check:
  answer_check: [string, "A hash of the case's tolerance, and of all else that says how its answers are compared; null before format 4"]
lasting:
  slower_since: [date, "The first night of a slowdown that [the nights together show](method.md#small-slowdowns-over-nights); null if there is none, or if it is an alarm, a finding or muted"]
  lasting_ratio: [float, "The ratio over the nights since then"]
  lasting_low: [float, "The lower end of its 95% interval"]
  lasting_high: [float, "The upper end"]
busy:
  too_busy: [bool, "Whether this ratio of times is from [a host that was too busy](method.md#a-busy-host); null before format 4"]
environment:
  baseline_origin: [string, "Where the baseline's framework came from: conda-forge, package index, wheel, source, interpreter or conda environment; null before format 4"]
  candidate_origin: [string, "The same for the candidate"]
  package_changes: [strings, "Each package that differs, as in `numpy 1.26.4 to 2.2.6` or `timm absent to 1.0.15`; null before format 4, and without a baseline"]
steps:
  failed_steps: [strings, "The tasks whose results did not arrive: `build`, `benchmark_CATEGORY` or `confirm`; and `timings` if nothing could be timed"]
  new_timings: [strings, "The timings that ran on the candidate and not on the baseline, each as its case's id, a space and its phase"]
