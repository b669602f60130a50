# The R peer of the word-vector benchmarks. Arguments: corpus, output folder, epochs, threads.
suppressMessages(library(text2vec))
arguments <- commandArgs(trailingOnly = TRUE)
output <- function(name) file.path(arguments[2], name)
lgr::get_logger("rsparse")$set_threshold("warn")

counting <- system.time({
  tokens <- itoken(space_tokenizer(readLines(arguments[1])), progressbar = FALSE)
  vocabulary <- prune_vocabulary(create_vocabulary(tokens), term_count_min = 5)
  counts <- create_tcm(tokens, vocab_vectorizer(vocabulary), skip_grams_window = 10)
})
model <- GlobalVectors$new(rank = 100, x_max = 10)
fitting <- system.time({
  vectors <- model$fit_transform(
    counts, n_iter = as.integer(arguments[3]), convergence_tol = -1,
    n_threads = as.integer(arguments[4])
  )
})

by_frequency <- order(-vocabulary$term_count)
vectors <- (vectors + t(model$components))[by_frequency, ]
writeLines(as.character(c(counting[["elapsed"]], fitting[["elapsed"]])), output("seconds"))
writeLines(vocabulary$term[by_frequency], output("words"))
writeBin(as.vector(t(vectors)), output("vectors"), size = 4)
