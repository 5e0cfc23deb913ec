"""Prints the closing line of a CI run, counting test cases rather than Bazel's test targets."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def junit_files(reports: Path) -> Iterator[Path]:
    yield from reports.glob("*.xml")
    for line in "".join(file.read_text() for file in reports.glob("*.events")).splitlines():
        for output in json.loads(line).get("testResult", {}).get("testActionOutput", []):
            if output["name"] == "test.xml":
                yield Path(unquote(urlparse(output["uri"]).path))


def outcomes(reports: Path) -> Iterator[str]:
    for file in junit_files(reports):
        for case in ElementTree.parse(file).iter("testcase"):
            tags = {child.tag for child in case}
            if tags & {"failure", "error"}:
                yield "failed"
            else:
                yield "skipped" if "skipped" in tags else "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path, help="has JUnit files, and Bazel's JSON *.events")
    parser.add_argument("failed_steps", nargs="*")
    args = parser.parse_args()

    counts = Counter(outcomes(args.reports))
    for step in args.failed_steps:
        print(f"FAILED: {step}")
    # A step can fail with no failing case, as when a test does not compile.
    failed = max(counts["failed"], len(args.failed_steps))
    print(f"{counts['passed']} passed, {failed} failed, {counts['skipped']} skipped")
    return 1 if failed or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
