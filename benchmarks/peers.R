# Times mgcv's bam for peers.py. The folder holds the training rows, outcome and time first, and
# the test rows, as doubles column by column.
# Cubic regression splines are mgcv's quickest basis, and ten of them can follow the truth's waves.
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
path <- function(name) file.path(arguments[1], name)
exposures <- paste0("x", seq_len(as.integer(arguments[2])))
read <- function(name, names) {
  values <- readBin(path(name), "double", file.size(path(name)) / 8)
  setNames(as.data.frame(matrix(values, ncol = length(names))), names)
}
train <- read("train.bin", c("y", "time", exposures))
# bam has no Cox family. It gets the easier, exponential model, which is true of these data.
family <- switch(arguments[3],
  gaussian = gaussian(),
  binomial = binomial(),
  negative_binomial = nb(),
  cox = poisson()
)
log_time <- if (arguments[3] == "cox") log(train$time)
formula <- reformulate(sprintf("s(%s, bs = 'cr', k = 10)", exposures), "y")
time <- system.time(
  fit <- bam(formula, family, train, offset = log_time, discrete = TRUE, select = TRUE, gamma = 1.4)
)
predicted <- predict(fit, read("test.bin", exposures), discrete = FALSE)
writeBin(c(time[["elapsed"]], sum(time[1:2]), as.numeric(predicted)), path("result.bin"))
