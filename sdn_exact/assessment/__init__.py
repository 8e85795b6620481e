"""Many claims about one model, decided in one run: `assess`, and the claims file of `sdn-exact test`."""
