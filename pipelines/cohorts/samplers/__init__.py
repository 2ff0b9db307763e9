"""One module for each way of drawing samples, with its class as SAMPLER."""
