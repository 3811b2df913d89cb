row: How a run's candidate stands against its baseline, over all its timings or those of one category.
key: [run, category]
include: [run, builds]
append: [framework]
nullable: [baseline_commit, candidate_commit]
columns:
  category: [string, "A category, or `all`"]
  ratio: [float, "The geometric mean of the time ratios"]
  low: [float, "The lower end of its 95% interval, which allows for the process pairs that the timings share"]
  high: [float, "The upper end"]
  timings: [int, "The number of ratios in the mean"]
  left_out: [int, "The number of timings that have no ratio, because they failed, are new or were not reached"]
  hardware_class: [string, "As in `runs`"]
