"""From a formula to terms, and the prior, the taper and the log-density terms."""
