"""The paper's form, as model folders of format 2 hold it: BART, and a decoder that reads the latent alone."""
