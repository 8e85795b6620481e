"""The paper's sampling verifier, whose every result is an estimate, and audits of estimates against exact answers."""
