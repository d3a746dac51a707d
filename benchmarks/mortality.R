# Ordinary Cox models of the mortality table, for the chapter `mortality`. See mortality.py.
suppressMessages(library(survey))
people <- read.csv(commandArgs(trailingOnly = TRUE)[1], na.strings = "")
metals <- paste0("urine_", c(
  "antimony", "barium", "cadmium", "cesium", "cobalt", "lead", "molybdenum", "thallium",
  "tungsten", "uranium"
))
people[metals] <- log2(people[metals])
confounders <- c(
  "age", "I(age^2)", "sex", "race_ethnicity", "factor(education)", "smoking", "bmi",
  "log(urine_creatinine)", "cycle"
)
model <- reformulate(c(metals, confounders), "Surv(months, died)")
design <- svydesign(
  ~survey_psu, strata = ~survey_stratum, weights = ~survey_weight, data = people, nest = TRUE
)
fits <- list(coxph = coxph(model, people), svycoxph = svycoxph(model, design))
rows <- Map(function(name, fit) {
  ratios <- signif(exp(cbind(coef(fit), confint(fit))[metals, ]), 5)
  data.frame(model = name, term = metals, mean = ratios[, 1], lower = ratios[, 2], upper = ratios[, 3])
}, names(fits), fits)
write.csv(do.call(rbind, rows), "data/results/mortality_reference.csv", row.names = FALSE, quote = FALSE)
