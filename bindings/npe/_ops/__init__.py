"""ttnn ops: the value, its tuning, and its configs as code."""
