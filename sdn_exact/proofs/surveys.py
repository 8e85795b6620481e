"""Moved to `sdn_exact.proofs.whole_domain`."""

from sdn_exact.proofs.whole_domain import StatedVerdict, whole_domain_proof

Verdict, survey_proof = StatedVerdict, whole_domain_proof
