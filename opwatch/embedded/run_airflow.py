"""The `airflow` command, with fewer garbage collections: by default they take a good part of its start and its exit."""

import atexit
import gc
import runpy

if __name__ == "__main__":
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    runpy.run_module("airflow", run_name="__main__", alter_sys=True)
