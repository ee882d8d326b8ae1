import resource
from contextlib import contextmanager


@contextmanager
def file_size_limit(size):
    """Stands in for a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def kept(path):
    """The bytes in a checkpoint beyond its empty tables. The run that holds it lets nobody read them."""
    return max(path.stat().st_size - 20_000, 0) if path.exists() else 0
