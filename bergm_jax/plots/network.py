"""A drawing of a network."""

from typing import TYPE_CHECKING

import numpy as np

from bergm_jax.network import Network
from bergm_jax.plots.figure import panels, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_DRAWN, _MAX_NAMED, _MAX_COLOURS = 2000, 40, 10


def draw_network(network: Network, colour: str | None = None) -> "Figure":
    """Of a large network, only the nodes with the most ties. `colour` names a node attribute with few levels."""
    import networkx as nx

    degrees = np.bincount(network.ties.ravel(), minlength=network.n_nodes)
    drawn = np.sort(np.argsort(-degrees, kind="stable")[:_MAX_DRAWN])
    graph = nx.empty_graph(drawn.tolist(), nx.DiGraph if network.directed else nx.Graph)
    graph.add_edges_from(network.ties[np.isin(network.ties, drawn).all(1)].tolist())
    places = nx.spring_layout(graph.to_undirected(), seed=0, method="energy")
    figure, (axes,) = panels(1, size=(8.8, 6.4))
    size, nodes = float(np.clip(4000 / len(drawn), 4, 120)), network.nodes.iloc[drawn]
    arrows = network.directed and graph.number_of_edges() <= 500
    nx.draw_networkx_edges(graph, places, ax=axes, node_size=size, edge_color="0.65", width=0.6, arrows=arrows)
    points = np.array([places[node] for node in drawn])
    is_coloured = colour is not None and nodes[colour].nunique() <= _MAX_COLOURS
    groups = nodes.groupby(colour, dropna=False).indices if is_coloured else {"": np.arange(len(drawn))}
    marks = [axes.scatter(points[rows, 0], points[rows, 1], s=size, zorder=2) for rows in groups.values()]
    if is_coloured:
        figure.legend(marks, list(map(plain, groups)), title=plain(colour), loc="outside right upper", frameon=False)
    for name, point in zip(nodes.index, points, strict=True) if len(drawn) <= _MAX_NAMED else ():
        axes.annotate(plain(name), point, (0, 7), textcoords="offset points", ha="center", fontsize="small")
    if len(drawn) < network.n_nodes:
        axes.set_title(f"The {len(drawn):,} nodes with the most ties")
    axes.set_axis_off()
    return figure
