import jax
from numpyro.infer import MCMC


def run(kernel, *arguments, draws=2500, chain_method="vectorized"):
    mcmc = MCMC(kernel, num_warmup=100, num_samples=draws, num_chains=2, chain_method=chain_method, progress_bar=False)
    mcmc.run(jax.random.key(0), *arguments)
    return mcmc
