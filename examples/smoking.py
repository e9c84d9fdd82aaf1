"""Which baseline factors predict relapse in a trial of giving up smoking?

Compares models, selects by AIC and by the lasso, and judges the result. Plots go to the folder
given as an argument, or to `output` beside this file.
"""

import math
import sys
from pathlib import Path

import matplotlib.pyplot as plt

import riskset as rs

output = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output"
output.mkdir(parents=True, exist_ok=True)


def show(title, result):
    print(f"\n== {title} ==\n\n{result}")


def save(ax, name):
    ax.figure.savefig(output / f"smoking_{name}.png", dpi=120)
    plt.close(ax.figure)


df = rs.datasets.pharmaco_smoking()
save(rs.survfit("Surv(ttr, relapse) ~ grp", df).plot(), "curves")

a = rs.coxph("Surv(ttr, relapse) ~ ageGroup4", df)
b = rs.coxph("Surv(ttr, relapse) ~ employment", df)
c = a.update("~ . + employment")
show("Does employment add to age?", rs.anova(a, c).round(3))
show("Does age add to employment?", rs.anova(b, c).round(3))
show("Information criteria", rs.compare(A=a, B=b, C=c).round(2))

minimal = rs.coxph("Surv(ttr, relapse) ~ grp", df)
maximal = minimal.update(
    "~ . + gender + race + employment + yearsSmoking + levelSmoking + ageGroup4"
)
scope = {"lower": minimal, "upper": maximal}
print("\n== Stepwise selection ==\n")
for name, k in (("k = 2", 2), ("k = log(125)", math.log(len(df)))):
    for direction, start in (("forward", minimal), ("both", minimal), ("backward", maximal)):
        chosen = rs.step(start, scope, direction=direction, k=k)
        print(f"{name:13} {direction:9} {chosen.history['aic'].iloc[-1]:.2f}  {chosen.formula}")
best = rs.step(maximal, scope, direction="backward")
show("The model that AIC chooses", best.summary())
save(best.plot(), "forest")
show("Are its hazards proportional?", rs.cox_zph(best))

for name, alpha in (("ridge", 0), ("elastic_net", 0.5), ("lasso", 1)):
    path = rs.coxnet(maximal.formula, df, alpha=alpha)
    save(path.plot(), name)
show("The order in which the lasso takes the columns", path.entry_order().round(4))

show("Concordance of the maximal model", rs.concordance(maximal))
roc = rs.time_roc(maximal, times=range(1, 101))
paired = roc.compare(rs.time_roc(c, times=range(1, 101)))
show(
    "Its AUC, and the paired test against model C",
    paired.assign(auc=roc.auc).loc[[10, 30, 90]].round(4),
)
save(roc.plot(10), "roc")
save(roc.plot_auc(), "auc")

for measure in ("C", "deviance"):
    cv = rs.cv_coxnet(maximal.formula, df, n_folds=5, measure=measure)
    show(f"Cross-validation by {measure}", cv)
    save(cv.plot(), f"cv_{measure}")
lasso = cv.at("min")
show("The lasso at lambda_min", lasso)
show("Concordance of its risk scores", rs.concordance(rs.Surv(df.ttr, df.relapse), lasso.predict()))

validation = rs.validate(best)
show("How much of the stepwise model's concordance is real?", validation)
save(validation.plot(), "validation")
print(f"\nThe plots are in {output}")
