# Times R's peers: Rscript peers.R JOB DATA.csv DRAWS. Prints seconds.
arguments <- commandArgs(trailingOnly = TRUE)
job <- arguments[1]
data <- read.csv(arguments[2])
draws <- as.integer(arguments[3])
terms <- c(grep("^x", names(data), value = TRUE), if (max(data$f) > 0) "factor(f)")
clock <- function(expression) system.time(expression, gcFirst = FALSE)[["elapsed"]]

# Two sizes tell the cost of one replicate from the cost of starting.
projected <- function(loop) {
  few <- 4
  while ((short <- clock(loop(few))) < 0.25 && 3 * few < draws) few <- 3 * few
  many <- min(3 * few, draws)
  long <- clock(loop(many))
  long + max(long - short, long / 3) / (many - few) * (draws - many)
}

fit <- if (job %in% c("logit", "marginaleffects")) {
  glm(reformulate(terms, "binary"), binomial, data)
} else {
  lm(reformulate(terms, "y"), data)
}

if (job == "marginaleffects") {
  seconds <- clock(marginaleffects::inferences(
    marginaleffects::avg_comparisons(fit, variables = list(x1 = c(0, 1))),
    method = "simulation", R = draws
  ))
} else if (startsWith(job, "quantreg")) {
  # "xy" is boot.rq's default, and "pxy" its method for large samples, which starts at the fit.
  x <- model.matrix(fit)
  start <- quantreg::rq.fit(x, data$y, method = "fn")$coefficients
  setting <- if (job == "quantreg pxy") list(bsmethod = "pxy", coef = start) else list()
  seconds <- projected(function(count) {
    do.call(quantreg::boot.rq, c(list(x, data$y, tau = 0.5, R = count), setting))
  })
} else if (job == "rlm") {
  # On a matrix, from the fit, and at rlm's own tolerance of 1e-4.
  x <- unname(model.matrix(fit))
  start <- coef(MASS::rlm(x, data$y))
  seconds <- projected(function(count) {
    replicate(count, {
      rows <- sample.int(nrow(x), replace = TRUE)
      MASS::rlm(x[rows, ], data$y[rows], init = start)$coefficients
    })
  })
} else if (endsWith(job, "mediation")) {
  first <- lm(x1 ~ t + x2 + x3 + x4, data)
  second <- if (job == "linear mediation") {
    lm(y ~ t + x1 + x2 + x3 + x4, data)
  } else {
    glm(binary ~ t + x1 + x2 + x3 + x4, binomial("probit"), data)
  }
  mediate <- mediation::mediate
  seconds <- projected(function(count) {
    suppressMessages(mediate(first, second, count, TRUE, treat = "t", mediator = "x1"))
  })
} else {
  settings <- switch(job,
    case = list(list()),
    cluster = list(list(cluster = data$cluster)),
    logit = list(list(start = TRUE)),
    residual = list(list(type = "residual"), list(type = "residual", qrjoint = TRUE))
  )
  seconds <- Inf
  for (setting in settings) for (cores in list(NULL, 2)) {
    seconds <- min(seconds, projected(function(count) {
      do.call(sandwich::vcovBS, c(list(fit, R = count, cores = cores), setting))
    }))
  }
}
cat(seconds)
