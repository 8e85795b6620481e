"""The grammar of a proof, and the questions that each kind of claim raises.

A prover answers the questions, and the checker checks the answers. `questions` explains how, and `kinds` how to add a
kind of claim. The checker trusts this whole package, which does not search.
"""
