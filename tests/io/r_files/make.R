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

# One object of each kind. Most have the ties a-b and b-c, and the isolate d.
library(ergm.multi)
library(Matrix)
m <- matrix(0, 4, 4, dimnames = list(letters[1:4], letters[1:4]))
m["a", "b"] <- m["b", "a"] <- m["b", "c"] <- m["c", "b"] <- 1
plain <- network(m, directed = FALSE)
size <- ordered(c("high", "low", NA, "low"), c("low", "mid", "high"))
nodes <- data.frame(id = letters[1:4], code = c("1.1", "1.10", "7", "NA"), size)
text <- cbind(c("a", "b"), c("b", "c"))

statnet <- plain
statnet %v% "code" <- nodes$code
statnet %v% "size" <- as.list(size)
statnet %e% "weight" <- c(2, NA)
igraph <- igraph::graph_from_data_frame(data.frame(text, weight = c(2, NA)), FALSE, nodes)
igraph::V(igraph)$size <- size

two_mode <- network(matrix(c(1, 0, 0, 0, 0, 1), 2), bipartite = 2, directed = FALSE)
set.vertex.attribute(two_mode, "sex", c("m", "f"), 1:2)
set.vertex.attribute(two_mode, "kind", as.list(factor(c("club", "firm", "club"), c("firm", "club"))), 3:5)
two_mode %n% "cost" <- matrix(1:6, 2)

kin <- network.edgelist(rbind(1:2, 3:4), network.initialize(4, directed = FALSE))
kin %e% "years" <- c(2.5, 4)
stored <- plain
stored %n% "uneven" <- matrix(1:16, 4)
stored %n% "reordered" <- matrix(1:16 + 5, 4, dimnames = list(letters[4:1], letters[4:1]))
stored %n% "sparse" <- Matrix(m, sparse = TRUE)
stored %n% "kin" <- kin
stored %n% "gaps" <- matrix(NA, 4, 4)
stored %n% "layout" <- matrix(1:8, 4)
print(summary(stored ~ edgecov("uneven") + edgecov("reordered") + edgecov("kin") + edgecov("kin", "years")))

bounded <- plain
bounded %ergmlhs% "constraints" <- ~bd(maxout = 2)
general <- as(Matrix(m, sparse = TRUE), "generalMatrix")
kinds <- list(
  statnet = statnet, lite = networkLite::as.networkLite(statnet), igraph = igraph, text = text,
  dgC = general, dsC = forceSymmetric(general), lower = forceSymmetric(general, "L"),
  ngT = as(as(general, "nMatrix"), "TsparseMatrix"), dgR = as(general, "RsparseMatrix"), dsy = Matrix(m, sparse = FALSE),
  edgelist = as.edgelist(plain), tibble = as.edgelist(plain, output = "tibble"),
  unclassed = as.matrix(plain, matrix.type = "edgelist"), rows = `colnames<-`(m, NULL),
  row_names = data.frame(from = 1:2, to = 2:3, row.names = c("x.1", "x.2")),
  two_mode = two_mode, stored = stored, combined = Networks(plain, plain), bounded = bounded
)
save(list = names(kinds), envir = list2env(kinds), file = "kinds.rda")

net <- network(m[1:3, 1:3], directed = FALSE)
dist <- outer(1:3, 1:3, "+")
double <- function(x) 2 * x
nodes$position <- matrix(1:8, 4)
save(net, dist, nodes, double, file = "workspace.RData")
