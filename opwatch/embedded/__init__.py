"""An Airflow that opwatch sets up itself, and starts only as subprocesses."""
