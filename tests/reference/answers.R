# R's answers to the cases in a JSON file: Rscript answers.R cases.json answers.json
suppressMessages({
  library(survival)
  library(splines)
  library(glmnet)
  library(jsonlite)
})
stopifnot(identical(sort(c("Drug", "control")), c("control", "Drug")))
tight <- coxph.control(eps = 1e-11, iter.max = 50)

# Long results are kept as evenly spaced rows, and the mean square of every column.
digest <- function(values) {
  values <- unname(as.matrix(values))
  rows <- unique(round(seq(1, nrow(values), length.out = 8)))
  list(n = nrow(values), rows = I(rows - 1), values = values[rows, , drop = FALSE],
       squares = I(colMeans(values^2, na.rm = TRUE)))
}

call_with <- function(name, case, data, ...) {
  arguments <- list(as.formula(case$formula, env = environment()), data = quote(data), ...)
  if (!is.null(case$weights)) arguments$weights <- as.name(case$weights)
  if (!is.null(case$cluster)) arguments$cluster <- as.name(case$cluster)
  do.call(name, arguments)
}

fit_cox <- function(case, data, ...) {
  call_with("coxph", case, data, ties = case$ties %||% "efron", control = tight, ...)
}

curve_table <- function(s) cbind(s$time, s$n.risk, s$n.event, s$n.censor, s$surv, s$lower, s$upper)

answer_formula <- function(case, data) {
  fit <- fit_cox(case, data)
  list(n = fit$n, n_events = fit$nevent, loglik = tail(fit$loglik, 1),
       names = I(as.character(names(coef(fit)))), coef = I(as.numeric(coef(fit))))
}

answer_cox <- function(case, data) {
  fit <- fit_cox(case, data, model = TRUE, x = TRUE)
  s <- summary(fit)
  new <- data[rownames(fit$model)[c(2, 11, 23)], ]
  types <- c("martingale", "deviance", "score", "dfbeta", "dfbetas", "schoenfeld", "scaledsch")
  predictions <- function(...) {
    terms <- predict(fit, ..., type = "terms", se.fit = TRUE)
    expected <- predict(fit, ..., type = "expected", se.fit = TRUE)
    list(lp = digest(predict(fit, ...)), lp_se = digest(predict(fit, ..., se.fit = TRUE)$se.fit),
         terms = digest(cbind(terms$fit, terms$se.fit)), expected = digest(expected$fit),
         expected_se = digest(expected$se.fit))
  }
  transforms <- c("km", "rank", "identity")
  list(
    new_rows = as.integer(rownames(new)) - 1, n = fit$n, names = I(names(coef(fit))),
    coef = I(unname(coef(fit))), vcov = unname(vcov(fit)), naive = unname(fit$naive.var %||% vcov(fit)),
    loglik = fit$loglik, bic = BIC(fit), wald = unname(fit$wald.test), score = fit$score,
    robust_score = drop(fit$rscore), concordance = unname(s$concordance),
    residuals = sapply(types, function(type) digest(residuals(fit, type)), simplify = FALSE),
    fitted = predictions(), new = predictions(new),
    curve = digest(curve_table(survfit(fit, new[1, ]))), reference_curve = digest(curve_table(survfit(fit))),
    basehaz = digest(basehaz(fit, centered = FALSE)[, 1:2]),
    zph = sapply(transforms, function(x) unname(cox.zph(fit, x)$table), simplify = FALSE)
  )
}

answer_km <- function(case, data) {
  fit <- call_with("survfit", case, data)
  list(curve = digest(curve_table(fit)), median = I(unname(rbind(summary(fit)$table)[, "median"])))
}

answer_survdiff <- function(case, data) {
  test <- call_with("survdiff", case, data, rho = case$rho)
  list(chisq = test$chisq, p = test$pvalue, expected = rowSums(cbind(test$exp)))
}

answer_selection <- function(case, data) {
  # step() refits in the formula's environment.
  assign("frame", data, globalenv())
  fit <- eval(bquote(coxph(.(as.formula(case$formula, env = globalenv())), frame)))
  scope <- lapply(case$scope, as.formula)
  chosen <- step(fit, scope, direction = case$direction, k = case$k, trace = 0)
  table <- function(t) list(rows = I(rownames(t)), values = unname(as.matrix(t)))
  list(steps = I(as.character(chosen$anova$Step)), history = unname(as.matrix(chosen$anova[, c("Df", "Deviance", "AIC")])),
       names = I(as.character(names(coef(chosen)))), drop1 = table(drop1(fit, test = "Chisq")),
       add1 = tryCatch(table(add1(fit, scope$upper, test = "Chisq")), error = function(e) NULL),
       anova = if (length(coef(fit))) table(anova(fit)))
}

glmnet_arguments <- function(case, data) {
  frame <- model.frame(as.formula(case$formula), data)
  y <- model.response(frame)
  if (!is.null(case$strata)) y <- stratifySurv(y, data[[case$strata]])
  number <- function(x) if (!is.null(x)) as.numeric(unlist(x))
  Filter(Negate(is.null), list(
    x = model.matrix(attr(frame, "terms"), frame)[, -1], y = y, family = "cox", cox.ties = case$ties,
    alpha = case$alpha, standardize = case$standardize, lambda = number(case$lambdas),
    weights = if (!is.null(case$weights)) data[[case$weights]], offset = if (!is.null(case$offset)) data[[case$offset]],
    penalty.factor = number(case$penalty_factor), lower.limits = number(case$lower_limits),
    upper.limits = number(case$upper_limits), control = list(thresh = 1e-14, maxit = 1e7)
  ))
}

answer_path <- function(case, data) {
  fit <- do.call(glmnet, glmnet_arguments(case, data))
  steps <- unique(round(seq(2, length(fit$lambda), length.out = 5)))
  list(n_lambda = length(fit$lambda), first = fit$lambda[1], steps = steps - 1, lambdas = fit$lambda[steps],
       coefs = unname(as.matrix(fit$beta[, steps])), dev_ratio = fit$dev.ratio[steps])
}

answer_cv <- function(case, data) {
  folds <- (seq_len(nrow(data)) - 1) %% case$n_folds + 1
  cv <- do.call(cv.glmnet, c(glmnet_arguments(case, data), list(foldid = folds, type.measure = case$measure)))
  coef <- as.numeric(coef(cv, s = "lambda.min"))
  list(mean = unname(cv$cvm), se = unname(cv$cvsd), lambda_min = cv$lambda.min, lambda_1se = cv$lambda.1se,
       selected = I(which(coef != 0) - 1), coef = I(coef[coef != 0]))
}

answer_relaxed <- function(case, data) {
  arguments <- c(glmnet_arguments(case, data), list(relax = TRUE))
  folds <- (seq_len(nrow(data)) - 1) %% case$n_folds + 1
  cv <- do.call(cv.glmnet, c(arguments, list(foldid = folds)))
  relaxed <- cv$relaxed
  list(coefs = lapply(c(0, 0.4), function(gamma) unname(as.matrix(coef(cv$glmnet.fit, gamma = gamma)))),
       dev_ratio = cv$glmnet.fit$relaxed$dev.ratio, gammas = relaxed$gamma,
       mean = unname(lapply(relaxed$statlist, function(curve) unname(curve$cvm))),
       se = unname(lapply(relaxed$statlist, function(curve) unname(curve$cvsd))),
       chosen = c(relaxed$lambda.min, relaxed$gamma.min, relaxed$lambda.1se, relaxed$gamma.1se))
}

answer_concordance <- function(case, data) {
  extra <- Filter(Negate(is.null), list(ymax = case$tau, timewt = if (case$method == "uno") "n/G2"))
  found <- do.call(call_with, c(list("concordance", case, data, reverse = TRUE), extra))
  list(estimate = unname(found$concordance), se = sqrt(drop(found$var)), counts = unname(colSums(rbind(found$count))))
}

answer_brier <- function(case, data) {
  assign("data", data, globalenv())
  found <- brier(fit_cox(case, data, model = TRUE), times = unlist(case$times))
  list(score = found$brier, rsquared = found$rsquared)
}

answer_survey <- function(case, data) {
  weights <- if (is.null(case$weights)) rep(1, nrow(data)) else data[[case$weights]]
  ids <- if (is.null(case$cluster)) seq_len(nrow(data)) else data[[case$cluster]]
  design <- survey::svydesign(ids = ids, weights = weights, data = data)
  fit <- do.call(survey::svycoxph, list(as.formula(case$formula), design = quote(design), control = tight))
  labels <- unlist(case$terms)
  tests <- lapply(labels, function(label) survey::regTermTest(fit, reformulate(label), df = Inf))
  list(n_clusters = length(unique(ids)), chisq = I(sapply(tests, function(test) drop(test$chisq))),
       df = I(sapply(tests, function(test) test$df)))
}

paths <- commandArgs(trailingOnly = TRUE)
frames <- list()
answers <- lapply(read_json(paths[1]), function(case) {
  if (is.null(frames[[case$file]])) {
    frame <- read.csv(case$file, check.names = FALSE, na.strings = "")
    # Some routines of survival need weights to be doubles.
    if ("whole" %in% names(frame)) frame$whole <- as.numeric(frame$whole)
    frames[[case$file]] <<- frame
  }
  answer <- get(paste0("answer_", case$kind))
  tryCatch(suppressWarnings(answer(case, frames[[case$file]])), error = function(e) list(refused = conditionMessage(e)))
})
versions <- paste0(R.version.string, ", survival ", packageVersion("survival"), ", glmnet ", packageVersion("glmnet"))
write_json(list(versions = versions, answers = answers), paths[2], auto_unbox = TRUE, digits = I(11), na = "null", null = "null")
