"""Five rivals of one design: diffusion over one vector a word, steered by a classifier's gradient.

They differ in where the vectors come from, in which words are noised first, and in how vectors become words.
Words are `[B, K]`, their vectors `[B, K, D]`, and times `[B]`, from 0 (data) to 1.
"""
