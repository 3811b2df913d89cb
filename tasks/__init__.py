"""The Airflow tasks: retries, time-outs and trigger rules over opwatch.pipeline."""
