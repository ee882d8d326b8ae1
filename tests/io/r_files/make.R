# Writes the R files beside it. Run with Rscript from this folder.
library(network)

m <- matrix(0, 3, 3, dimnames = list(letters[1:3], letters[1:3]))
m["a", "b"] <- m["b", "c"] <- 1
saveRDS(m, "matrix.rds")

friends <- network(m)
friends["a", "c"] <- 1
friends["a", "c"] <- 0
friends["c", "a"] <- NA
friends %v% "age" <- c(20L, NA, 40L)
friends %v% "smokes" <- c(TRUE, FALSE, TRUE)
friends %v% "team" <- c("red", "blue", NA)
saveRDS(friends, "statnet.rds")

events <- network(matrix(c(1, 0, 1, 1, 0, 1), 2), bipartite = 2, directed = FALSE)
save(friends, events, file = "several.rda")

links <- data.frame(from = c("a", "b"), to = c("b", "c"), stringsAsFactors = TRUE)
nodes <- data.frame(id = letters[1:4], age = 1:4)
save(links, nodes, file = "tables.rda")

# The layout in which igraph saves a graph: size, direction, ends from zero, four indexes, attributes.
attributes <- list(c(1, 0, 1), list(), list(name = letters[1:3], age = c(20, 30, 40)), list(weight = c(1, 5)))
saveRDS(structure(list(3, TRUE, c(0, 1), c(1, 2), NULL, NULL, NULL, NULL, attributes), class = "igraph"), "igraph.rds")
