import re

import pytest
from node_cases import verdicts
from onnx_operators_page import COMMAND, PAGE, render

# The cases of the core that neurun refuses.
REFUSED = (
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    "test_scan_sum",
)


def test_no_result_is_wrong():
    assert [verdict.case for verdict in verdicts() if verdict.is_wrong] == []


@pytest.mark.parametrize("form", ["open", "stored"])
def test_open_extents_and_stored_parameters_change_nothing(form):
    failed = [verdict for verdict in verdicts(form) if verdict.is_wrong or verdict.refusal]
    known = re.compile("padding depends on extents that are open|number of its axes is open")
    assert {each.case: each.refusal for each in failed if not known.search(each.refusal)} == {}


def test_only_the_listed_cases_of_the_core_are_refused():
    core = [verdict for verdict in verdicts() if verdict.is_core]
    refused = {verdict.case: verdict.refusal for verdict in core if verdict.refusal}
    listed = {case for case in refused if any(re.fullmatch(each, case) for each in REFUSED)}
    assert {case: why for case, why in refused.items() if case not in listed} == {}
    assert [each for each in REFUSED if not any(re.fullmatch(each, case) for case in listed)] == []
    assert len(refused) <= 0.02 * len(core)


def test_the_page_is_current():
    assert PAGE.read_text() == render(), f"write it again with: {COMMAND}"
