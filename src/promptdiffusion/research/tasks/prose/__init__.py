"""The paper's Table 2 and the measures beside it, on texts that each have one class."""
