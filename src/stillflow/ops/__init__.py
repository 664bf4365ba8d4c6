"""One op family a file: each op's signature, shape rule, kernel and gradient."""
