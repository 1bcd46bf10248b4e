# Time a peer from counts to result, in CPU seconds:
#     Rscript benchmarks/peers.R edger|bayseq COUNTS SHEET [RESULTS]
# The sheet has the column `group`, and any others are adjusted for.
args <- commandArgs(trailingOnly = TRUE)
counts <- as.matrix(read.delim(args[2], row.names = 1, check.names = FALSE))
sheet <- read.delim(args[3], row.names = 1, colClasses = "character")
counts <- counts[, rownames(sheet)]

edger <- function() {
  design <- model.matrix(~., sheet)
  fitted <- glmQLFit(calcNormFactors(DGEList(counts)), design, robust = TRUE)
  topTags(glmQLFTest(fitted, coef = grep("^group", colnames(design))), n = Inf)$table
}

bayseq <- function() {
  group <- as.integer(factor(sheet$group))
  models <- list(alike = rep(1, length(group)), apart = group)
  data <- new("countData", data = counts, replicates = group, groups = models)
  libsizes(data) <- getLibsizes(data)
  getLikelihoods(getPriors.NB(data, cl = NULL, verbose = FALSE), cl = NULL, verbose = FALSE)@posteriors
}

package <- c(edger = "edgeR", bayseq = "baySeq")[[args[1]]]
suppressMessages(library(package, character.only = TRUE))
if (package == "edgeR" && packageVersion(package) < "4.0") stop("edgeR 4 is needed")
seconds <- system.time(result <- get(args[1])())
if (length(args) > 3) write.table(result, args[4], sep = "\t", quote = FALSE)
cat("\n", seconds[["user.self"]] + seconds[["sys.self"]], "\n")
