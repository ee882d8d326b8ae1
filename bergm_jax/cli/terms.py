"""`bergm-jax terms`."""


def terms(word: str = "", /, *, markdown: bool = False) -> None:
    """List the terms that a formula can use, with their arguments.

    Args:
        word: Show only the terms whose names contain this.
        markdown: Print the whole reference as Markdown tables.
    """
    from bergm_jax.terms.catalogue import as_markdown, as_text

    print(as_markdown() if markdown else as_text(word))
