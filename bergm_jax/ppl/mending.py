"""NumPyro, as ArviZ's lazy import leaves it.

After `import arviz`, importing one of NumPyro's subpackages loads that subpackage twice. The second copy lacks its
submodules as attributes, and `numpyro.factor` then fails.
"""

import sys


def reattach_submodules() -> None:
    for name, module in list(sys.modules.items()):
        parent, _, leaf = name.rpartition(".")
        if parent.startswith("numpyro.") and not hasattr(sys.modules[parent], leaf):
            setattr(sys.modules[parent], leaf, module)
