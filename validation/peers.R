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

# The GLM under the quasi-likelihood test, which Debian's edgeR has though it is older than 4.
edger_glm <- function(dispersion) {
  y <- edgeR::calcNormFactors(edgeR::DGEList(counts))
  design <- model.matrix(full, sheet)
  fit <- edgeR::glmFit(y, design, dispersion)
  found <- edgeR::glmLRT(fit, grep("^group", colnames(design)))$table
  data.frame(log2fc = found[[1]], deviance = found$LR)
}

deseq <- function(fixed = NULL, ...) {
  x <- DESeq::estimateSizeFactors(DESeq::newCountDataSet(counts, group))
  x <- DESeq::estimateDispersions(x, ...)
  if (!is.null(fixed)) Biobase::fData(x)$disp_pooled <- fixed
  found <- DESeq::nbinomTest(x, pair[1], pair[2])
  used <- Biobase::fData(x)
  data.frame(log2fc = found$log2FoldChange, pvalue = found$pval, dispersion = do.call(pmax, used))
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
  cbind(deseq2_table(x), dispersion_raw = S4Vectors::mcols(x)$dispGeneEst)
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
# That is slow, so only one row in `every` is fitted.
overdispersed <- function(logistic, every = 1) {
  size <- colSums(counts) * edgeR::calcNormFactors(counts)
  designs <- list(model.matrix(full, sheet), model.matrix(reduced, sheet))
  df <- nrow(sheet) - ncol(designs[[1]])
  tested <- ncol(designs[[1]]) - ncol(designs[[2]])
  control <- glm.control(1e-14, 200)
  one <- function(y) {
    at <- function(phi, x = designs[[1]]) {
      if (logistic) {
        weights <- size / (1 + phi * (size - 1))
        return(glm.fit(x, y / size, weights, family = quasibinomial(), control = control))
      }
      family <- if (phi > 0) MASS::negative.binomial(1 / phi) else poisson()
      glm.fit(x, y, offset = log(size), family = family, control = control, mustart = y + 0.5)
    }
    excess <- function(phi) with(at(phi), sum(weights * residuals^2)) - df
    phi <- 0
    if (excess(0) > 0) {
      start <- if (logistic) log(mean(y / size)) else 0
      root <- uniroot(\(t) excess(exp(t)), start - c(5, 1), extendInt = "downX", tol = 1e-10)
      phi <- exp(root$root)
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
  found <- matrix(NA, nrow(counts), 3, dimnames = list(NULL, c("log2fc", "pvalue", "dispersion")))
  for (row in intersect(seq(1, nrow(counts), every), which(rowSums(counts) > 0))) {
    try(found[row, ] <- one(counts[row, ]), silent = TRUE)
  }
  data.frame(found, fitted = !is.na(found[, "pvalue"]))
}

package <- switch(sub("[(_].*", "", arguments[1]), deseq = "DESeq", deseq2 = "DESeq2", "edgeR")
suppressMessages(library(package, character.only = TRUE))
spent <- system.time(results <- suppressWarnings(suppressMessages(eval(str2lang(arguments[1])))))
write.table(results, arguments[4], sep = "\t", quote = FALSE, row.names = FALSE)
cat(spent[["user.self"]] + spent[["sys.self"]], "\n")
