"""The progress bar of a fit, on standard error."""

from tqdm import tqdm


class Progress(tqdm):
    """Counts effective draws, and names the stage."""

    def __init__(self, ess: float, shown: bool) -> None:
        layout = "{desc}: {percentage:3.0f}%|{bar}| ESS {n:.0f}/{total:.0f} [{elapsed}]"
        super().__init__(total=ess, disable=not shown, bar_format=layout, desc="starting", leave=False)

    def report(self, stage: str, ess: float = 0) -> None:
        if not self.disable:
            self.n = min(ess, self.total)
            self.set_description_str(stage)
