# R's survival and glmnet: Rscript r.R <folder>. See ../exchange.py for the files.
suppressMessages({
  library(survival)
  library(jsonlite)
})
folder <- commandArgs(trailingOnly = TRUE)[1]
d <- read_json(file.path(folder, "request.json"))
for (file in Sys.glob(file.path(folder, "*.bin"))) {
  d[[sub(".bin", "", basename(file), fixed = TRUE)]] <- readBin(file, "double", file.size(file) / 8, endian = "little")
}
start <- d[["start"]]
stratum <- d[["stratum"]]
y <- if (is.null(start)) Surv(d$time, d$event) else Surv(start, d$time, d$event)
if (is.null(d[["indptr"]])) {
  x <- matrix(d[["x"]], d$n, dimnames = list(NULL, paste0("x", seq_len(d$p) - 1)))
  frame <- data.frame(x, Filter(length, d[c("time", "event", "start", "stratum", "subject")]), arm = as.integer(x[, 1] > 0))
  terms <- paste(colnames(x), collapse = " + ")
} else {
  x <- Matrix::sparseMatrix(i = d$indices, p = d$indptr, x = d$data, dims = c(d$n, d$p), index1 = FALSE)
}
if (file.exists(file.path(folder, "table.csv"))) {
  frame <- read.csv(file.path(folder, "table.csv"), stringsAsFactors = TRUE)
  terms <- paste(head(names(frame), -2), collapse = " + ")
}
model <- function(terms) {
  response <- if (is.null(start)) "Surv(time, event) ~" else "Surv(start, time, event) ~"
  as.formula(paste(response, terms, if (!is.null(stratum)) "+ strata(stratum)"), env = globalenv())
}
# The bare fitters, without the formula layer: the quickest that R gets.
bare_fit <- function(x) {
  fitter <- if (is.null(start)) coxph.fit else agreg.fit
  fitter(x, y, stratum, NULL, NULL, coxph.control(), NULL, "efron", NULL, resid = FALSE)
}
penalised <- function(f, ...) {
  ties <- if (packageVersion("glmnet") >= "5") list(cox.ties = "efron")
  response <- if (is.null(stratum)) y else glmnet::stratifySurv(y, stratum)
  do.call(f, c(list(quote(x), quote(response), family = "cox", ...), ties))
}
validate <- function(n_boot = 200) {
  judge <- function(fit, rows) {
    risk <- predict(fit, rows)
    c(concordance(Surv(time, event) ~ risk, rows, reverse = TRUE)$concordance, coef(coxph(Surv(time, event) ~ risk, rows)))
  }
  replicate(n_boot, {
    resample <<- frame[sample(nrow(frame), replace = TRUE), ]
    chosen <- step(coxph(model(terms), resample), trace = 0)
    judge(chosen, resample) - judge(chosen, frame)
  })
}
every_subset <- function() {
  vapply(seq_len(2^d$p - 1), function(mask) {
    columns <- which(bitwAnd(mask, 2^(seq_len(d$p) - 1)) > 0)
    c(size = length(columns), aic = 2 * length(columns) - 2 * bare_fit(x[, columns, drop = FALSE])$loglik[2])
  }, c(size = 0, aic = 0))
}
times <- quantile(d$time, seq(0.05, 0.9, length.out = 100)) + 0.5
tasks <- alist(
  formula = coxph(model(terms), frame),
  coxph = bare_fit(x),
  robust = sqrt(diag(vcov(coxph(model(terms), frame, cluster = subject)))),
  step = step(coxph(model("1"), frame), as.formula(paste("~", terms)), trace = 0),
  path = penalised(glmnet::glmnet, alpha = d$alpha),
  one_lambda = penalised(glmnet::glmnet, lambda = 0.02),
  off_grid = predict(whole_path, x, s = 0.02, exact = TRUE, x = x, y = y),
  cv = penalised(glmnet::cv.glmnet),
  cv_by_concordance = penalised(glmnet::cv.glmnet, type.measure = "C"),
  concordance = concordancefit(y, d$risk, reverse = TRUE, timewt = if (d$uno) "n/G2" else "n"),
  screen = vapply(seq_len(d$p), function(j) bare_fit(x[, j, drop = FALSE])$coefficients, 0),
  many = lapply(split(frame, frame$subject), function(part) coxph(model(terms), part)),
  validate = validate(),
  best_subset = every_subset(),
  summary = {
    capture.output(print(whole <- summary(coxph(model(terms), frame))))
    whole
  },
  martingale = residuals(coxph(model(terms), frame)),
  basehaz = basehaz(coxph(model(terms), frame, model = TRUE)),
  kaplan_meier = survfit(model("arm"), frame),
  survdiff = survdiff(model("arm"), frame)
)
after_fit <- alist(
  score_residuals = residuals(fit, "score"),
  dfbeta = residuals(fit, "dfbeta"),
  schoenfeld = residuals(fit, "schoenfeld"),
  predict = predict(fit, frame, se.fit = TRUE),
  expected = predict(fit, frame, type = "expected", se.fit = TRUE),
  curves = survfit(fit, frame[1:20, ]),
  zph = cox.zph(fit)$table,
  risk_scores = predict(fit, frame),
  survival_at_times = summary(survfit(fit, head(frame, 2000), se.fit = FALSE), times = c(30, 180, 365), extend = TRUE)$surv,
  concordance_on_new_rows = concordance(fit, newdata = frame),
  update = update(fit, ~ . - x0),
  add1 = add1(small, formula(fit)),
  nested_anova = anova(small, fit),
  compare = list(AIC(small, fit), BIC(small, fit), concordance(small), concordance(fit)),
  save_and_load = {
    saveRDS(lean, file.path(folder, "fit.rds"), compress = FALSE)
    readRDS(file.path(folder, "fit.rds"))
  },
  anova = anova(fit),
  drop1 = drop1(fit),
  brier = brier(fit, ceiling(times))$brier
)
# As digest() of ../exchange.py.
digest <- function(parts) {
  table_columns <- function(part) asplit(unname(as.matrix(part)), 2)
  lapply(do.call(c, lapply(unname(parts), table_columns)), function(column) {
    n <- length(column)
    list(n = n, values = I(as.numeric(column)[seq(1, n, by = ceiling(n / d$most_rows))]))
  })
}
estimates <- function(fit) list(fit$coefficients, sqrt(diag(fit$var)))
with_error <- function(r) list(r$concordance, sqrt(r$var))
curve_table <- function(s) list(cbind(s$time, s$n.risk, c(s$surv), c(s$lower), c(s$upper)))
# The parts that ours.py reads from its own results. Without a reader, all of the result counts.
readers <- list(
  formula = estimates, coxph = estimates, update = estimates,
  concordance = with_error, concordance_on_new_rows = with_error,
  kaplan_meier = curve_table,
  # Where a Cox curve underflows to zero, our limits are zero and R's are missing.
  curves = function(r) {
    r$lower[r$surv == 0] <- r$upper[r$surv == 0] <- 0
    curve_table(r)
  },
  predict = function(r) r[c("fit", "se.fit")], expected = function(r) r[c("fit", "se.fit")],
  compare = function(r) list(r[[1]], r[[2]]$BIC, c(r[[3]]$concordance, r[[4]]$concordance)),
  basehaz = function(r) r[c("hazard", "time")],
  survival_at_times = function(r) list(t(r)),
  step = function(r) c(estimates(r), AIC(r)),
  many = function(r) list(do.call(rbind, lapply(r, function(fit) do.call(cbind, estimates(fit))))),
  summary = function(r) c(list(r$coefficients[, c("coef", "se(coef)")], r$conf.int), r$concordance, r$logtest[1]),
  save_and_load = function(r) list(coef(r)),
  survdiff = function(r) list(rowSums(as.matrix(r$exp)), r$chisq, r$pvalue),
  # The five best of each size.
  best_subset = function(r) list(unlist(lapply(split(r["aic", ], r["size", ]), function(aic) head(sort(aic), 5))))
)
is_penalised <- d$task %in% c("path", "one_lambda", "off_grid", "cv", "cv_by_concordance")
if (is_penalised) suppressMessages(library(glmnet))
if (d$task == "off_grid") whole_path <- penalised("glmnet")
if (d$task %in% names(after_fit)) {
  # brier() looks the data up by name, and would find the function frame() first.
  cohort <- frame
  fit <- eval(bquote(coxph(.(model(terms)), cohort, x = TRUE)))
  if (d$task %in% c("add1", "nested_anova", "compare")) small <- eval(bquote(coxph(.(model("x0")), cohort, x = TRUE)))
  if (d$task == "save_and_load") lean <- update(fit, x = FALSE)
}
call <- c(tasks, after_fit)[[d$task]]

cat("ready\n")
flush(stdout())
seconds <- c()
while (sum(seconds) < d$seconds && length(seconds) < 200) {
  started <- Sys.time()
  result <- suppressWarnings(eval(call, globalenv()))
  seconds <- c(seconds, as.numeric(Sys.time() - started, units = "secs"))
}
answer <- list(seconds = median(seconds), version = as.character(packageVersion(if (is_penalised) "glmnet" else "survival")))
if (inherits(result, "cv.glmnet")) result <- result$glmnet.fit
if (inherits(result, "glmnet")) {
  # The first solution of a ridge path is for an infinite lambda, whatever its label.
  kept <- if (d$alpha == 0) -1 else seq_along(result$lambda)
  answer <- c(answer, list(lambdas = I(result$lambda[kept]), coefs = unname(as.matrix(result$beta[, kept, drop = FALSE])), efron = packageVersion("glmnet") >= "5"))
} else {
  answer$columns <- digest((readers[[d$task]] %||% list)(result))
}
write_json(answer, file.path(folder, "answer.json"), auto_unbox = TRUE, digits = I(15), na = "null")
