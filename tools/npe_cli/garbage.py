import atexit
import gc


def collect_seldom() -> None:
    """Results are many small objects and hold no cycles, so collecting is wasted, at exit too."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
