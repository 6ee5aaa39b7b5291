"""ttnn ops: the value, its arguments, its tuning, and its configs as code."""
