"""Every generated case, on each backend, against LiteRT."""

import pytest
from harness import SEED, all_cases, assert_runs_match, expected_outputs, run

import neurun

BACKENDS = ("cpu", "reference")


@pytest.mark.parametrize("made", all_cases(), ids=lambda made: made.name)
def test_gives_the_answer_of_litert(made):
    for round_ in range(made.rounds):
        graph = made.generate(round_)
        content = graph.model.to_bytes()
        want = expected_outputs(made, graph, content)
        for backend in BACKENDS:
            print(f"NEURUN_TEST_SEED={SEED}, round {round_}, backend {backend}")
            interpreter = neurun.Interpreter(model_content=content, num_threads=1, backends=backend)
            assert_runs_match(made, graph, run(interpreter, graph), want)
