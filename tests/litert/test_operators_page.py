from operators_page import COMMAND, PAGE, render


def test_the_page_is_current():
    assert PAGE.read_text() == render(), f"write it again with: {COMMAND}"
