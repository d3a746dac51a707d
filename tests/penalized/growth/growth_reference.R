# Writes growth_reference.csv: nlme's fit of a synthetic study, told that the shape is logistic.
# Run from the root of the repository: Rscript tests/penalized/growth_reference.R
library(nlme)
script <- "import sparseadd as sa; print(sa.simulate_nestlings().data.to_csv(index=False))"
birds <- read.csv(text = system2("python", c("-c", shQuote(script)), stdout = TRUE))
birds$fed <- (birds$diet == "supplement") - mean(birds$diet[!duplicated(birds$bird)] == "supplement")

fit <- nlme(
  tarsus ~ shift + exp(log_scale) * (low + rise * plogis(speed * (exp(log_rate) * age - middle))),
  birds,
  fixed = list(low + rise + speed + middle ~ 1, shift + log_scale + log_rate ~ fed - 1),
  random = shift + log_scale + log_rate ~ 1 | bird,
  start = c(4, 16, 0.5, 5, 0, 0, 0),
  method = "REML"
)
write.csv(
  data.frame(
    estimate = signif(c(fixef(fit)[5:7], as.numeric(VarCorr(fit)[, "StdDev"])), 5),
    se = signif(c(sqrt(diag(vcov(fit)))[5:7], rep(NA, 4)), 5),
    row.names = c(paste0(rep(c("effect_", "sd_"), each = 3), c("shift", "log_scale", "log_rate")), "noise")
  ),
  "tests/penalized/growth_reference.csv"
)
