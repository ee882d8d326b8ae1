"""`bergm-jax describe` and `bergm-jax simulate`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from bergm_jax.cli.inputs import Modelling, Reading
from bergm_jax.cli.outputs import Output


def describe(
    network: str, formula: str | None = None, /, *, reading: Reading = Reading(), output: Output = Output()
) -> None:
    """Show how a network is read: its size, density and attributes.

    Args:
        network: A file, or a bundled network.
        formula: Terms whose observed statistics to show as well.
    """
    from bergm_jax.network.description import describe

    output.check()
    read = reading.read(network)
    facts = describe(read)
    if formula is not None:
        from bergm_jax.api import Model

        for name, value in Model(formula, read).observed.items():
            facts[f"statistic {name}"] = value
    output.show(facts.to_frame())


def simulate(
    network: str,
    formula: str,
    /,
    *,
    theta: Annotated[str, Parameter(allow_leading_hyphen=True)],
    draws: int = 100,
    phase: Literal["all", "observed"] = "all",
    out: Path | None = None,
    seed: int | None = None,
    reading: Reading = Reading(),
    modelling: Modelling = Modelling(),
    output: Output = Output(),
) -> None:
    """Simulate networks on a network's nodes, and print their statistics beside the observed ones.

    Args:
        network: A file, or a bundled network.
        formula: The terms as in R's ergm.
        theta: The coefficients, separated by commas.
        draws: How many networks.
        phase: 'observed' gives the networks that a chain from the data reaches, even if others outweigh them.
        out: A CSV file for their ties, with the columns network, source and target.
        seed: The same seed gives the same networks.
    """
    import pandas as pd

    from bergm_jax.api import Model
    from bergm_jax.results.export import export, table_format

    output.check(out)
    if out is not None:
        table_format(out)
    model = Model(formula, reading.read(network), **modelling.keywords())
    simulated = model.simulate(theta.split(","), draws, seed, phase=phase)
    if out is not None:
        ties = {number: each.to_edges() for number, each in enumerate(simulated.networks, 1)}
        export(pd.concat(ties, names=["network", None]).droplevel(1), out, overwrite=output.overwrite)
    output.show(simulated)
