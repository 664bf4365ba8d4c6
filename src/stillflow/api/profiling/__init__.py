"""`tf.profiler`: parameters, floating-point operations, time and memory, by scope, op type or line."""
