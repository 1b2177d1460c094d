"""Requests that schemathesis makes up from the OpenAPI schema."""

import hypothesis
import schemathesis
from schemathesis.generation import GenerationMode

from tests.support.data import store_run

EXAMPLES = 12


def test_no_request_gets_a_server_error(api, db):
    api.post("/experiments", json={"agents": ["random"], "environments": ["RiverSwim"]})
    for seed, label in enumerate(["bdqn", "ddqn", "ddqn"]):
        info = {"label": label, "seed": seed, "environment": "Pong"}
        store_run(db, [10, 20], [-3, seed], metrics={"loss": {5: float("nan")}}, **info)
    api.post("/runs", json={"experiment": "test", "algorithm": "a", "environment": "Pong"})

    schema = schemathesis.openapi.from_dict(api.app.openapi())
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 30
    for operation in sorted(operations, key=lambda operation: operation.method == "delete"):
        fuzz(api, operation)


def fuzz(api, operation):
    cases = [operation.as_strategy(generation_mode=mode) for mode in GenerationMode]

    @hypothesis.settings(
        max_examples=EXAMPLES,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(hypothesis.strategies.one_of(cases), hypothesis.strategies.integers(0, 5))
    def send(case, stored_id):
        # A made-up id finds nothing, so most cases take one that exists.
        for name in {"run_id", "experiment_id"} & set(case.path_parameters or ()):
            case.path_parameters[name] = stored_id or case.path_parameters[name]
        operation.app = api.app
        response = case.call(base_url="http://127.0.0.1")
        assert response.status_code < 500, response.text

    send()
