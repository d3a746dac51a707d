# The rivals that are written in R, for r_session.py. Each line of input names a method and a folder
# with a problem in it. The answer is written there, and a line of output says so.
suppressMessages(library(mgcv))

mars <- function(train, test, roles, pairs) {
  fit <- polspline::polymars(train$y, train[names(test)], additive = !pairs)
  used <- fit$model[fit$model$pred1 > 0, c("pred1", "pred2")]
  label <- function(a, b) paste(names(test)[sort(c(a, b[b > 0]))], collapse = ":")
  list(
    predicted = predict(fit, x = as.matrix(test)),
    selected = unique(unlist(Map(label, used$pred1, used$pred2)))
  )
}

# A term is selected if its p-value is below 0.05 over the number of candidate terms.
gam_select <- function(train, test, roles, pairs) {
  exposures <- names(test)[roles == "exposure"]
  labels <- c(exposures, if (pairs) combn(exposures, 2, paste, collapse = ":"))
  smooths <- c(
    sprintf("s(%s)", exposures),
    if (pairs) sprintf("ti(%s)", combn(exposures, 2, paste, collapse = ","))
  )
  confounders <- c(names(test)[roles == "linear"], sprintf("s(%s)", names(test)[roles == "smooth"]))
  fit <- bam(reformulate(c(smooths, confounders), "y"), data = train, select = TRUE, discrete = TRUE)
  # Discretising may reorder the margins of a pair, so terms are matched by their columns.
  fitted <- sapply(fit$smooth, function(s) paste(intersect(names(test), s$term), collapse = ":"))
  p_values <- summary(fit)$s.table[match(labels, fitted), "p-value"]
  list(
    predicted = predict(fit, test, discrete = FALSE),
    selected = labels[which(p_values < 0.05 / length(labels))]
  )
}

# mgcv as an expert would set it. If pairs are candidates, a second fit adds those among the four
# exposures with the least p-values, since all 190 would have more coefficients than there are rows.
gam_tuned <- function(k, family = gaussian) function(train, test, roles, pairs) {
  exposures <- names(test)[roles == "exposure"]
  terms <- c(sprintf("s(%s, k = %d, bs = 'cr')", exposures, k), names(test)[roles == "linear"])
  fit_to <- function(terms) {
    bam(reformulate(terms, "y"), family(), train, select = TRUE, discrete = TRUE, gamma = 1.4)
  }
  fit <- fit_to(terms)
  if (pairs) {
    tests <- summary(fit)$s.table
    leading <- exposures[order(tests[, "p-value"], -tests[, "F"])[1:4]]
    fit <- fit_to(c(terms, sprintf("ti(%s, k = 4)", combn(leading, 2, paste, collapse = ","))))
  }
  design <- predict(fit, test, type = "lpmatrix", discrete = FALSE)
  contrast <- drop(diff(tail(design, 2)))
  list(
    # Under skew the centre of a t is not the mean, and the mean residual makes up the difference.
    predicted = design %*% coef(fit) + mean(train$y - fitted(fit)),
    contrast_se = sqrt(contrast %*% vcov(fit) %*% contrast)
  )
}

methods <- list(
  "MARS" = mars,
  "mgcv" = gam_select,
  "mgcv, k = 5" = gam_tuned(5),
  "mgcv, k = 8" = gam_tuned(8),
  "mgcv, scat" = gam_tuned(8, scat)
)
requests <- file("stdin", "r")
while (length(request <- scan(requests, "", sep = "\t", nlines = 1, quote = "", quiet = TRUE))) {
  path <- function(name) file.path(request[3], name)
  train <- read.csv(path("train.csv"), colClasses = "numeric")
  test <- read.csv(path("test.csv"), colClasses = "numeric")
  roles <- readLines(path("roles.txt"))
  time <- system.time(
    answer <- methods[[request[1]]](train, test, roles, pairs = request[2] == "True"),
    gcFirst = FALSE
  )
  answer$cpu_seconds <- sum(time[1:2])
  for (name in names(answer)) writeLines(as.character(answer[[name]]), path(paste0(name, ".out")))
  cat("done\n")
  flush(stdout())
}
