"""Check many random problems against a live R: python tests/reference/differential.py [count]

The needs are those of generate.py. Nothing is stored.
"""

import sys
import traceback

import pytest
from generate import ask_r  # First: it puts the tests on the path.

# isort: split

from reference.agreement import check_cox, check_formula
from reference.cases import random_cox, random_formula

count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
seeds = range(1000, 1000 + count)
runs = {
    "formula": (check_formula, [{"data": "formulas", "formula": random_formula(k)} for k in seeds]),
    "cox": (check_cox, [random_cox(k) for k in seeds]),
}
total = 0
for kind in sys.argv[2:] or runs:
    check, cases = runs[kind]
    failures = 0
    for case, answer in zip(cases, ask_r(kind, cases)[1], strict=True):
        try:
            check(case, answer)
        except (Exception, pytest.fail.Exception) as error:
            failures += 1
            where = [
                frame.line
                for frame in traceback.extract_tb(error.__traceback__)
                if "agreement" in frame.filename
            ]
            print(
                case,
                answer.get("refused", ""),
                where[-1],
                " ".join(str(error).split())[:300],
                sep="\n    ",
            )
    print(f"{kind}: {count - failures} of {count} agree")
    total += failures
sys.exit(total > 0)
