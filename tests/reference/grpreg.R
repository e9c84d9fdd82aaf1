# The answers of grpreg, which generate.py asks for in an R of its own.
suppressMessages({
  library(grpreg)
  library(jsonlite)
  library(splines)
  library(survival)
})

answer <- function(case) {
  frame <- model.frame(as.formula(case$formula), read.csv(case$file))
  x <- model.matrix(attr(frame, "terms"), frame)
  y <- model.response(frame)
  # grpreg breaks ties by row order.
  stopifnot(!anyDuplicated(y[, 1]))
  fit <- grpsurv(x[, -1], y, attr(x, "assign")[-1], nlambda = 12, lambda.min = 0.02, eps = 1e-12, max.iter = 1e7)
  list(lambdas = fit$lambda, coefs = unname(fit$beta))
}

paths <- commandArgs(trailingOnly = TRUE)
versions <- paste0(R.version.string, ", grpreg ", packageVersion("grpreg"))
write_json(list(versions = versions, answers = lapply(read_json(paths[1]), answer)), paths[2], auto_unbox = TRUE, digits = I(11))
