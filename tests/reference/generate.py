"""Ask R again and rewrite the stored answers: python tests/reference/generate.py [kind ...]

It needs R with survival, glmnet 5, survey and jsonlite, and the locale en_US.UTF-8. Set RSCRIPT if
Rscript is not on the path.
The kind "group" needs grpreg; set RSCRIPT_GRPREG if that is in another R.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from datasets import load  # noqa: E402
from reference import FOLDER  # noqa: E402
from reference.cases import CASES  # noqa: E402


def ask_r(kind, cases):
    """R's versions, and its answer to each case."""
    with tempfile.TemporaryDirectory() as scratch:
        files = {
            name: Path(scratch, f"{k}.csv")
            for k, name in enumerate({case["data"] for case in cases})
        }
        for name, path in files.items():
            frame = load(name)
            flags = {
                column: frame[column].map({True: "TRUE", False: "FALSE"})
                for column in frame.select_dtypes(bool)
            }
            frame.assign(**flags).to_csv(path, index=False)
        questions, answers = Path(scratch, "cases.json"), Path(scratch, "answers.json")
        questions.write_text(
            json.dumps([{**case, "kind": kind, "file": str(files[case["data"]])} for case in cases])
        )
        program, script = os.environ.get("RSCRIPT", "Rscript"), "answers.R"
        if kind == "group":
            program, script = os.environ.get("RSCRIPT_GRPREG", program), "grpreg.R"
        command = [program, HERE / script, questions, answers]
        subprocess.run(command, check=True, env={**os.environ, "LC_ALL": "en_US.UTF-8"})
        found = json.loads(answers.read_text(encoding="utf-8"))
    return found["versions"], found["answers"]


if __name__ == "__main__":
    for kind in sys.argv[1:] or CASES:
        cases = CASES[kind]()
        versions, answers = ask_r(kind, cases)
        lines = [
            json.dumps(line, ensure_ascii=False, separators=(",", ":"))
            for line in [versions, *zip(cases, answers, strict=True)]
        ]
        (FOLDER / f"{kind}.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
        print(
            f"{kind}: {len(cases)} cases, {sum('refused' in answer for answer in answers)} refused"
        )
