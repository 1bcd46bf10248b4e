# Run one of R's methods on a count table, and write its results under pybayseq's column names.
#
#   Rscript peers.R CALL counts.tsv samples.tsv results.tsv
#
# The sheet has a column `group`; any other column is adjusted for. The first group in sorted order
# is the reference. The CPU seconds from counts to results are printed.

arguments <- commandArgs(trailingOnly = TRUE)
counts <- as.matrix(read.delim(arguments[2], row.names = 1, check.names = FALSE))
sheet <- read.delim(arguments[3], row.names = 1, colClasses = "character")
sheet[] <- lapply(sheet, function(x) factor(x, sort(unique(x), method = "radix")))
group <- sheet$group
reduced <- reformulate(c("1", setdiff(names(sheet), "group")))
full <- update(reduced, ~ . + group)
pair <- levels(group)[1:2]

edger <- function(tagwise = TRUE, dispersion = "auto", ...) {
  y <- edgeR::calcNormFactors(edgeR::DGEList(counts, group = group))
  if (!is.numeric(dispersion)) {
    y <- edgeR::estimateCommonDisp(y)
    if (tagwise) y <- edgeR::estimateTagwiseDisp(y)
  }
  found <- edgeR::exactTest(y, pair, dispersion, ...)$table
  used <- if (is.numeric(dispersion)) dispersion else as.vector(edgeR::getDispersion(y))
  data.frame(log2fc = found$logFC, pvalue = found$PValue, dispersion = used)
}

edger_reversed <- function() {
  backwards <- rev(seq_len(nrow(counts)))
  counts <<- counts[backwards, ]
  edger()[backwards, ]
}

edger_ql <- function(dispersion = NULL) {
  stopifnot(packageVersion("edgeR") >= "4.0")
  y <- edgeR::calcNormFactors(edgeR::DGEList(counts))
  design <- model.matrix(full, sheet)
  fit <- edgeR::glmQLFit(y[rowSums(counts) > 0, ], design, dispersion, robust = TRUE)
  found <- edgeR::glmQLFTest(fit, grep("^group", colnames(design)))$table
  found <- data.frame(log2fc = found[[1]], pvalue = found$PValue, dispersion = fit$dispersion)
  found[match(rownames(counts), rownames(fit)), ]
}

# Where the default trend cannot be fitted, DESeq stops and advises the local one.
deseq <- function(fixed = NULL, ...) {
  x <- DESeq::estimateSizeFactors(DESeq::newCountDataSet(counts, group))
  x <- tryCatch(
    DESeq::estimateDispersions(x, ...),
    error = function(e) DESeq::estimateDispersions(x, fitType = "local", ...)
  )
  if (!is.null(fixed)) Biobase::fData(x)$disp_pooled <- fixed
  found <- DESeq::nbinomTest(x, pair[1], pair[2])
  used <- Biobase::fData(x)
  data.frame(log2fc = found$log2FoldChange, pvalue = found$pval, dispersion = do.call(pmax, used))
}

# With the simulated table that corrects the bias of its dispersions replaced by the expectation.
deseq_exact_bias <- function(...) {
  phi <- eval(formals(DESeq:::prepareScvBiasCorrectionFits)$true_raw_scv)
  curves <- lapply(2:15, function(n) {
    locfit(phi ~ lp(expected, nn = 0.2), data.frame(phi, expected = phi / (1 + phi / n)))
  })
  assignInNamespace("scvBiasCorrectionFits", curves, "DESeq")
  deseq(...)
}

deseq2_table <- function(x, ...) {
  found <- DESeq2::results(x, c("group", rev(pair)), alpha = 0.05, ...)
  data.frame(
    log2fc = found$log2FoldChange, pvalue = found$pvalue, fdr = found$padj,
    dispersion = DESeq2::dispersions(x)
  )
}

deseq2 <- function(lrt = nlevels(group) > 2, ...) {
  x <- DESeq2::DESeqDataSetFromMatrix(counts, sheet, full)
  x <- if (lrt) DESeq2::DESeq(x, "LRT", reduced = reduced, ...) else DESeq2::DESeq(x, ...)
  deseq2_table(x)
}

# At a stated dispersion, run to convergence, and with the ridge on the coefficients made negligible.
deseq2_fixed <- function(dispersion) {
  x <- DESeq2::estimateSizeFactors(DESeq2::DESeqDataSetFromMatrix(counts, sheet, full))
  DESeq2::dispersions(x) <- rep(dispersion, nrow(x))
  columns <- colnames(model.matrix(full, sheet))
  wide <- setNames(rep(1e12, length(columns)), make.names(sub("[(](.*)[)]", "\\1", columns)))
  x <- DESeq2::nbinomWaldTest(
    x, betaPrior = TRUE, betaPriorVar = wide, modelMatrixType = "standard",
    betaTol = 1e-15, maxit = 2000, useOptim = FALSE
  )
  found <- deseq2_table(x, cooksCutoff = FALSE)
  cbind(found[names(found) != "fdr"], fitted = S4Vectors::mcols(x)$betaConv %in% TRUE)
}

# One glm for each feature, at the dispersion that makes Pearson's statistic equal its expectation.
overdispersed <- function(logistic) {
  size <- colSums(counts) * edgeR::calcNormFactors(counts)
  designs <- list(model.matrix(full, sheet), model.matrix(reduced, sheet))
  df <- nrow(sheet) - ncol(designs[[1]])
  tested <- ncol(designs[[1]]) - ncol(designs[[2]])
  fit_glm <- function(...) glm.fit(..., control = glm.control(1e-12, 200))
  binomial <- quasibinomial()
  one <- function(y) {
    means <- y + 0.5 # each fit starts where the last one ended
    at <- function(phi, x = designs[[1]]) {
      if (logistic) {
        weights <- size / (1 + phi * (size - 1))
        fit <- fit_glm(x, y / size, weights, mustart = means / size, family = binomial)
        means <<- pmax(fit$fitted.values * size, 1e-9)
      } else {
        family <- if (phi > 0) MASS::negative.binomial(1 / phi) else quasipoisson()
        fit <- fit_glm(x, y, mustart = means, offset = log(size), family = family)
        means <<- pmax(fit$fitted.values, 1e-9)
      }
      fit
    }
    # The reciprocal of Pearson's statistic is nearly linear in phi, so its root takes few fits.
    shortfall <- function(phi) df / with(at(phi), sum(weights * residuals^2)) - 1
    phi <- 0
    if ((first <- shortfall(0)) < 0) {
      high <- -2 * first / (1 + first) / mean(if (logistic) size else y)
      while ((last <- shortfall(high)) < 0) high <- 4 * high
      phi <- uniroot(shortfall, c(0, high), f.lower = first, f.upper = last, tol = 1e-7 * high)$root
    }
    fit <- at(phi)
    second <- ncol(designs[[2]]) + 1
    change <- fit$coefficients[[second]]
    empty <- any(tapply(y, group, sum) == 0)
    statistic <- if (empty || tested > 1) {
      (at(phi, designs[[2]])$deviance - fit$deviance) / tested
    } else {
      change^2 / chol2inv(fit$R)[second, second]
    }
    c(if (empty) NA else change / log(2), pf(statistic, tested, df, lower.tail = FALSE), phi)
  }
  keys <- do.call(paste, as.data.frame(counts))
  found <- matrix(NA, nrow(counts), 3, dimnames = list(NULL, c("log2fc", "pvalue", "dispersion")))
  for (row in which(rowSums(counts) > 0 & !duplicated(keys))) {
    try(found[row, ] <- one(counts[row, ]), silent = TRUE)
  }
  found <- found[match(keys, keys), ]
  data.frame(found, fitted = !is.na(found[, "pvalue"]))
}

loglinear <- function() overdispersed(logistic = FALSE)
logistic <- function() overdispersed(logistic = TRUE)

package <- switch(sub("[(_].*", "", arguments[1]), deseq = "DESeq", deseq2 = "DESeq2", "edgeR")
suppressMessages(library(package, character.only = TRUE))
spent <- system.time(results <- suppressWarnings(suppressMessages(eval(str2lang(arguments[1])))))
write.table(results, arguments[4], sep = "\t", quote = FALSE, row.names = FALSE)
cat(spent[["user.self"]] + spent[["sys.self"]], "\n")
