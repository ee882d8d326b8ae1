"""The options that say where a command's table goes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from bergm_jax.errors import InputError
from bergm_jax.files import writable, write

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from bergm_jax.api.fitting import Fittable
    from bergm_jax.api.posterior import Kept
    from bergm_jax.results.table import Summarised


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    json: Annotated[bool, Parameter(negative="")] = False
    """Print the table as JSON, one record for each row."""
    table: Path | None = None
    """Also write the table to a .csv, .md, .tex or .json file."""
    overwrite: Annotated[bool, Parameter(negative="")] = False
    """Replace files that exist."""

    def check(self, *others: Path | None) -> None:
        """Refuse, before any work, a file that could not be written."""
        from bergm_jax.results.export import table_format

        if self.table is not None:
            table_format(self.table)
        paths = [writable(path, self.overwrite).resolve() for path in (self.table, *others) if path is not None]
        if len(set(paths)) < len(paths):
            raise InputError("Two results would go to the same file. Give each a name of its own.")

    def show(self, result: "Summarised | pd.DataFrame") -> None:
        """Write the table's file and print the result. If either fails, the other is still done."""
        from bergm_jax.results.export import export, to_json
        from bergm_jax.results.table import Summarised, as_text

        table = result.summary() if isinstance(result, Summarised) else result
        try:
            if self.table is not None:
                export(table, self.table, overwrite=self.overwrite)
        finally:
            text = result if isinstance(result, Summarised) else as_text(table)
            print(to_json(table, force_ascii=True).strip() if self.json else text)

    @contextmanager
    def showing(self, result: "Summarised") -> Iterator[None]:
        """Show `result` after the block that saves it, even if the saving fails."""
        try:
            yield
        finally:
            self.show(result)

    def fit[F: Kept](self, model: "Fittable[F]", out: Path | None, **options: Any) -> F:
        """Fit and show. With `out`, a checkpoint lies beside it until the fit is saved there."""
        checkpoint = out and out.with_name(f"{out.name}.checkpoint").expanduser()
        result = model.fit(checkpoint=checkpoint, **options)
        with self.showing(result):
            if out is not None and checkpoint is not None:
                result.save(out, overwrite=self.overwrite)
                checkpoint.unlink(missing_ok=True)
        return result

    def save(self, figure: "Figure", path: Path) -> None:
        figure.savefig(picture := io.BytesIO(), format=path.suffix[1:].lower(), dpi=150)
        write(path, picture.getvalue(), self.overwrite)
