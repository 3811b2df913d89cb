"""What a run's verdicts say together: their causes, and one score."""
