"""Rules on the inputs, for people and for other tools: text, sympy, exact matrices and cvxpy."""
