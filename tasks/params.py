"""The parameters that the DAGs share, and reading them in a task."""

from typing import Any

from airflow.sdk import Param, get_current_context

from opwatch.names import DTYPES, SUITES


def names(description: str) -> Param:
    return Param(None, type=["null", "array"], items={"type": "string"}, description=description)


def text(description: str) -> Param:
    return Param(None, type=["null", "string"], description=description)


def table(description: str) -> Param:
    return Param(None, type=["null", "object"], description=description)


FLAVORS = names("Flavors from the settings. Empty: all.")
SELECTION = {
    "ops": names("Only these operators."),
    "categories": names("Only these categories."),
    "findings": names("Only the cases of these findings."),
    "suite": Param(None, type=["null", "string"], enum=[None, *SUITES], description="Empty: the configured suite."),
    "cases": text("A cases file on the workers, or its JSON."),
    "workloads": names("Workloads on the host that plans, each as FILE.py or FILE.py:NAME."),
    "models": names("Models of the zoo, or exported symbols on the workers."),
    "shapes": table('The shapes of those models\' inputs, such as {"data": [8, 3, 224, 224]}.'),
    "forward_only": Param(False, type="boolean", description="Leave out the backward passes."),
    "compile": Param(False, type="boolean", description="Run the cases under their compiler."),
    "threads": Param(None, type=["null", "integer"], minimum=1, description="Empty: the flavor's thread counts."),
    "dtype": Param(None, type=["null", "string"], enum=[None, *DTYPES], description="Empty: the flavor's types."),
    "ctx": text("cpu or gpu(N). Empty: the flavor's."),
    "env": table("Environment variables for both builds."),
    "base_env": table("The same, for the baseline only."),
    "candidate_env": table("The same, for the candidate only."),
}


def given() -> dict[str, Any]:
    return {name: value for name, value in get_current_context()["params"].items() if value is not None}
