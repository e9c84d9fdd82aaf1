# The calls behind answers/timeroc.json. They need timeROC from CRAN, so generate.py leaves them out.
library(survival)
library(timeROC)
df <- read.csv("python/riskset/datasets/pharmaco_smoking.csv")
roc <- function(terms) {
  risk <- predict(coxph(as.formula(paste("Surv(ttr, relapse) ~", terms)), df))
  timeROC(df$ttr, df$relapse, risk, cause = 1, times = 1:100, iid = TRUE)
}
maximal <- roc("grp + gender + race + employment + yearsSmoking + levelSmoking + ageGroup4")
answers <- list(
  times = 1:100, auc = unname(maximal$AUC), se = unname(maximal$inference$vect_sd_1),
  p_versus_C = unname(compare(maximal, roc("ageGroup4 + employment"))$p_values_AUC)
)
jsonlite::write_json(answers, "tests/reference/answers/timeroc.json", digits = I(13))
