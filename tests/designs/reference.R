# Makes a synthetic table, and R's answers on it, for the tests in this folder.
#   cd tests/designs && Rscript reference.R
suppressMessages(library(survey))
options(survey.lonely.psu = "adjust")
set.seed(1)

n <- 1200
unit <- sample(60, n, replace = TRUE)
clustered <- function(share) sqrt(share) * rnorm(60)[unit] + sqrt(1 - share) * rnorm(n)
d <- data.frame(stratum = (unit + 1) %/% 2, psu = unit %% 2 + 1, a = clustered(0.2), z = rnorm(n))
d$b <- 0.4 * d$a + 0.9 * clustered(0.05)
d$c <- rnorm(n)
link <- 0.5 * d$a - 0.2 * d$b + 0.3 * d$z
noise <- clustered(0.1)
d$y <- link + noise
d$y2 <- 0.5 * link + 0.6 * noise + 0.8 * rnorm(n)
d$case <- rbinom(n, 1, plogis(link - 0.7 + 0.4 * rnorm(60)[unit]))
d$w <- exp(0.4 * rnorm(n) + 0.2 * noise + 0.2 * d$a)
d$inside <- as.integer(d$z > -0.3 & unit %% 9 != 0)
d$lone_stratum <- ifelse(unit <= 4, 100 + unit, d$stratum)

d$site <- sample(3, n, replace = TRUE)
death <- rexp(n, 0.1 * d$site * exp(link))
end <- runif(n, 2, 10)
d$time <- pmin(death, end)
d$died <- as.integer(death < end)
d$years <- floor(d$time) # ten distinct times, of which zero is the commonest
d$entry <- 3 * runif(n) + d$site
d$exit <- d$entry + d$time + 0.01
# The hazard ratio of c falls from e^0.6 to one at time 2.
early <- rexp(n, 0.2 * exp(link + 0.6 * d$c))
d$fading <- ifelse(early < 2, early, 2 + rexp(n, 0.2 * exp(link)))
d$everyone <- 1

# The rows with the highest noisy link are a set's cases.
d$four <- (seq_len(n) - 1) %/% 4
d$eight <- (seq_len(n) - 1) %/% 8
rank_in <- function(set) ave(-link + log(rexp(n)), set, FUN = rank)
d$one_case <- as.integer(rank_in(d$four) == 1)
d$some_cases <- as.integer(rank_in(d$eight) <= 2 + d$eight %% 3)
d$set_weight <- exp(0.5 * rnorm(n / 4))[d$four + 1]
d <- round(d, 3)
write.csv(d, "table.csv", row.names = FALSE, quote = FALSE)

full <- svydesign(~psu, strata = ~stratum, weights = ~w, data = d, nest = TRUE)
lone <- svydesign(~psu, strata = ~lone_stratum, weights = ~w, data = d, nest = TRUE)
weighted <- svydesign(~1, weights = ~w, data = d)
on <- function(outcome, more = "") as.formula(paste(outcome, "~ a + b + c + z", more))
fits <- list(
  gaussian = svyglm(on("y"), full),
  second_outcome = svyglm(on("y2"), full),
  binomial = svyglm(on("case"), full, family = quasibinomial()),
  subpopulation = svyglm(on("y"), subset(full, inside == 1)),
  binomial_subpopulation = svyglm(on("case"), subset(full, inside == 1), family = quasibinomial()),
  lone_units = svyglm(on("y"), lone),
  weights_alone = svyglm(on("y"), weighted),
  cox = coxph(on("Surv(time, died)"), d),
  ties_and_zeros = coxph(on("Surv(years, died)"), d),
  delayed_entry = coxph(on("Surv(entry, exit, died)"), d),
  cox_strata = coxph(on("Surv(years, died)", "+ strata(site)"), d),
  survey_cox = svycoxph(on("Surv(years, died)"), full),
  survey_cox_subpopulation = svycoxph(on("Surv(time, died)"), subset(full, inside == 1)),
  one_to_three = clogit(on("one_case", "+ strata(four)"), d),
  several_cases = clogit(on("some_cases", "+ strata(eight)"), d),
  weighted_sets = coxph(
    on("Surv(everyone, one_case)", "+ strata(four)"), d, weights = set_weight, cluster = four
  )
)
row <- function(model, term, estimate, se = NA) data.frame(model, term, estimate, se)
terms <- c("a", "b", "c", "z")
rows <- Map(
  function(model, fit) row(model, terms, coef(fit)[terms], sqrt(diag(vcov(fit)))[terms]),
  names(fits), fits
)

drift <- cox.zph(coxph(on("Surv(fading, everyone)"), d), transform = "rank")$table
by_site <- coxph(on("Surv(time, died)", "+ strata(site)"), d)
baseline <- basehaz(by_site, centered = FALSE)
standardised <- function(dose, t) {
  until <- baseline[baseline$time <= t, ]
  hazard <- c(tapply(until$hazard, until$strata, max))[d$site]
  mean(exp(-hazard * exp(as.matrix(transform(d, a = dose)[terms]) %*% coef(by_site))))
}
one <- summary(survfit(fits$cox, data.frame(a = 1, b = 0, c = 0, z = 0)), times = 5)
risk <- function(dose) {
  weighted.mean(predict(fits$binomial, transform(d, a = dose), type = "response"), d$w)
}
unexplained <- svymean(~residual, update(full, residual = case - fitted(fits$binomial)))
rows <- c(rows, list(
  row("chi_squared", terms, drift[terms, "chisq"]),
  row("survival_high", c(2, 5), c(standardised(1, 2), standardised(1, 5))),
  row("survival_low", c(2, 5), c(standardised(-1, 2), standardised(-1, 5))),
  row("one_person", 5, one$surv, one$std.err),
  row("risk", c("high", "low"), c(risk(1), risk(-1))),
  row("risk", "covariates_fixed", weighted.mean(d$case, d$w), c(SE(unexplained))),
  row("quartiles", c("low", "high"), coef(svyquantile(~a, full, c(0.25, 0.75)))),
  row("design_df", c("full", "subpopulation", "lone_units"),
      c(degf(full), degf(subset(full, inside == 1)), degf(lone)))
))
table <- do.call(rbind, rows)
table[3:4] <- signif(table[3:4], 6)
write.csv(table, "reference.csv", row.names = FALSE, quote = FALSE, na = "")
