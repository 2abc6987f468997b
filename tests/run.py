"""Run a build's suites with ctest, and add up the tests inside them.

Usage: run.py BUILD_FOLDER [CTEST_ARGUMENT...]
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

OUTCOMES = ("passed", "failed", "skipped")
GOOGLETEST_COUNT = re.compile(r"^\[ +(PASSED|FAILED|SKIPPED) +\] (\d+) tests?\b", re.MULTILINE)
LAST_LINE_COUNT = re.compile(r"(\d+) (passed|failed|skipped)")


def count_tests(suite: ElementTree.Element) -> Counter[str]:
    """A suite that prints no counts is one test."""
    output = (suite.findtext("system-out") or "").strip()
    counts = Counter({word.lower(): int(n) for word, n in GOOGLETEST_COUNT.findall(output)})
    last_line = output.rpartition("\n")[2]
    counts.update({word: int(n) for n, word in LAST_LINE_COUNT.findall(last_line)})
    if suite.get("status") == "disabled":
        return Counter(skipped=1)
    if suite.get("status") != "run":
        counts["failed"] = max(counts["failed"], 1)
    return counts or Counter(passed=1)


def describe(counts: Counter[str]) -> str:
    shown = OUTCOMES if counts["skipped"] else OUTCOMES[:2]
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in shown)


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    results = build / "results.xml"
    results.unlink(missing_ok=True)
    ctest = ["ctest", "--test-dir", str(build), "--output-on-failure", "--no-tests=error"]
    report = ["--output-junit", str(results), "--test-output-truncation", "head"]
    # Tests start from an empty cache, and leave the user's alone.
    with tempfile.TemporaryDirectory() as cache:
        command, variables = [*ctest, *report, *sys.argv[2:]], {"XDG_CACHE_HOME": cache}
        status = subprocess.run(command, check=False, env=os.environ | variables).returncode

    print()
    total: Counter[str] = Counter()
    for suite in ElementTree.parse(results).iter("testcase"):
        counts = count_tests(suite)
        print(f"{suite.get('name', ''):32}{describe(counts)}")
        total += counts
    print(f"\n{describe(total)}")
    return status


if __name__ == "__main__":
    raise SystemExit(main())
