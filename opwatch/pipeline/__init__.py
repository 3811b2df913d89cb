"""Each stage of a night as a plain function. The Airflow tasks and the commands call the same ones."""
