# Writes a synthetic table with gaps, and smcfcs's pooled slopes for it.
library(smcfcs)
set.seed(1)
n <- 300
z <- rnorm(n)
a <- 0.5 * z + rnorm(n)
b <- 0.5 * a + rnorm(n)
y <- 0.5 * a - 0.3 * b + 0.4 * z + rnorm(n)
a[runif(n) < plogis(-1 + 0.8 * y)] <- NA
b[runif(n) < 0.2] <- NA
table <- round(data.frame(y, a, b, z), 3)
imputed <- smcfcs(table, "lm", "y ~ a + b + z", c("", "norm", "norm", ""), m = 300)
fits <- lapply(imputed$impDatasets, function(one) lm(y ~ a + b + z, one))
slopes <- sapply(fits, coef)[2:3, ]
within <- rowMeans(sapply(fits, function(fit) diag(vcov(fit)))[2:3, ])
write.csv(table, "smcfcs_table.csv", row.names = FALSE, na = "")
pooled <- data.frame(estimate = rowMeans(slopes), se = sqrt(within + apply(slopes, 1, var)))
write.csv(round(pooled, 4), "smcfcs_reference.csv")
