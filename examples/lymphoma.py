"""Which of 7,399 genes predict survival in diffuse large B-cell lymphoma?

The data are those of Rosenwald and others (2002), from the package SurvSet (pip install survset).
Plots go to the folder given as an argument, or to `output` beside this file.
"""

import sys
import warnings
from pathlib import Path

from SurvSet.data import SurvLoader

import riskset as rs

output = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output"
output.mkdir(parents=True, exist_ok=True)

with warnings.catch_warnings(action="ignore"):  # Its pickles predate NumPy 2.
    df = SurvLoader().load_dataset("DLBCL")["df"]
df.columns = df.columns.str.removeprefix("num_")

cv = rs.cv_coxnet("Surv(time, event) ~ . - pid", df)
print(cv, cv.at("min"), cv.tidy().head(), cv.path.tidy().head(), sep="\n\n")

cv.plot().figure.savefig(output / "lymphoma_cv.png", dpi=120)
cv.path.plot().figure.savefig(output / "lymphoma_path.png", dpi=120)
print(f"\nThe plots are in {output}")
