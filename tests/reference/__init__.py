"""R's stored answers. `python tests/reference/generate.py` makes them again."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "answers"


def stored(kind):
    """Each case of a kind with its answer, as parameters for a test."""
    lines = (FOLDER / f"{kind}.jsonl").read_text(encoding="utf-8").splitlines()[1:]
    pairs = [json.loads(line) for line in lines]
    assert pairs
    return [
        pytest.param(case, answer, id=f"{k}-{case['data']}")
        for k, (case, answer) in enumerate(pairs)
    ]
